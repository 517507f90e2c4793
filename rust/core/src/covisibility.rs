//! How much of each depth map every other one sees.
//!
//! Most of a map is out of another camera's view, or hidden from it. So a map is cut into tiles with depth
//! bounds, and only the tiles that may land on the other map's surface are reprojected pixel by pixel.

use rayon::prelude::*;

use crate::Result;
use crate::lanes::{nearest_integer, pack_flags, set_bits};
use crate::pinhole::{Lift, Pinhole};
use crate::pose::Pose;
use crate::threads::Progress;

const SIDE: usize = 8;
const AREA: usize = SIDE * SIDE;
/// Tiles that are culled together.
const GROUP: usize = 64;
/// Maps whose tiles stay in the cache while every other map passes by once.
const SOURCES: usize = 4;
/// The finest cells of a [`Pyramid`] have 2 to this power pixels a side.
const FINEST: u32 = 2;

/// A depth map, with NaN or 0 where it is invalid, and its camera.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub z: &'a [f32],
    pub camera: Pinhole,
    pub world_from_cam: Pose,
}

/// A point at depth `z` is seen if it lies within `absolute + relative · z` of the depth where it lands.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f32,
    pub absolute: f32,
}

/// Sets `shares[i][j]` to the share of view i's valid pixels that view j sees. The maps have one size.
pub fn covisibility(
    views: &[View],
    width: usize,
    tolerance: Tolerance,
    shares: &mut [f32],
    progress: &Progress,
) -> Result<()> {
    let pyramids: Vec<_> = views.par_iter().map(|view| Pyramid::new(view.z, width)).collect();
    let blocks = shares.par_chunks_mut(SOURCES * views.len().max(1)).zip(views.par_chunks(SOURCES));
    blocks.with_max_len(1).try_for_each(|(shares, sources)| {
        let tiles: Vec<_> = sources.iter().map(|source| Tiles::new(source.z, width)).collect();
        let mut landed = Landed { index: [0; _], moved: [0.0; _], there: [0.0; _] };
        for (j, (target, pyramid)) in views.iter().zip(&pyramids).enumerate() {
            let target_from_world = target.world_from_cam.inverse();
            for (i, (source, tiles)) in sources.iter().zip(&tiles).enumerate() {
                let lift = Lift::into_image(source.camera, target_from_world * source.world_from_cam, target.camera);
                let seen = count_seen(tiles, lift, target.z, pyramid, tolerance, &mut landed);
                shares[i * views.len() + j] = seen as f32 / tiles.valid.max(1) as f32;
            }
        }
        sources.iter().try_for_each(|_| progress.step())
    })
}

fn valid_or_nan(z: f32) -> f32 {
    if z > 0.0 && z < f32::INFINITY { z } else { f32::NAN }
}

/// The tiles of a map that hold any depth.
struct Tiles {
    groups: Vec<Group>,
    valid: usize,
}

/// Each tile's top left pixel, depth bounds and depths. What is invalid or unused is NaN.
#[repr(align(64))]
struct Group {
    u: [f32; GROUP],
    v: [f32; GROUP],
    near: [f32; GROUP],
    far: [f32; GROUP],
    z: [[f32; AREA]; GROUP],
}

impl Tiles {
    fn new(map: &[f32], width: usize) -> Self {
        const NONE: [f32; GROUP] = [f32::NAN; GROUP];
        let (mut groups, mut count, mut valid) = (Vec::new(), 0, 0);
        for (row, band) in map.chunks(SIDE * width).enumerate() {
            for left in (0..width).step_by(SIDE) {
                let mut z = [f32::NAN; AREA];
                for (to, from) in z.chunks_mut(SIDE).zip(band.chunks(width)) {
                    to.iter_mut().zip(&from[left..]).for_each(|(to, &from)| *to = valid_or_nan(from));
                }
                let pixels = z.iter().filter(|z| !z.is_nan()).count();
                if pixels == 0 {
                    continue;
                }
                if count % GROUP == 0 {
                    groups.push(Group { u: NONE, v: NONE, near: NONE, far: NONE, z: [[f32::NAN; AREA]; GROUP] });
                }
                let (group, at) = (&mut groups[count / GROUP], count % GROUP);
                (group.u[at], group.v[at], group.z[at]) = (left as f32, (row * SIDE) as f32, z);
                group.near[at] = z.into_iter().fold(f32::INFINITY, f32::min);
                group.far[at] = z.into_iter().fold(0.0, f32::max);
                (count, valid) = (count + 1, valid + pixels);
            }
        }
        Self { groups, valid }
    }
}

/// A map's depth bounds over squares of every size, so that one look-up bounds any rectangle.
struct Pyramid {
    width: u32,
    height: u32,
    stride: u32,
    /// The rows of all levels together. Each level starts halfway through those that the one before left.
    rows: u32,
    /// Over a cell and the three to its right and below: the upper halves of the farthest and nearest depth.
    bounds: Vec<u32>,
}

impl Pyramid {
    fn new(map: &[f32], width: usize) -> Self {
        const EMPTY: (f32, f32) = (f32::INFINITY, 0.0);
        let height = map.len() / width;
        let stride = width.div_ceil(1 << FINEST);
        let side = width.max(height).next_power_of_two().max(1 << FINEST) >> FINEST;
        // A spare row and column give every cell three neighbours.
        let mut cells = vec![EMPTY; (side + 1) * (stride + 1)];
        for (v, row) in map.chunks(width).enumerate() {
            for (cell, pixels) in cells[(v >> FINEST) * (stride + 1)..].iter_mut().zip(row.chunks(1 << FINEST)) {
                *cell = pixels.iter().map(|&z| valid_or_nan(z)).fold(*cell, |(near, far), z| (near.min(z), far.max(z)));
            }
        }
        let mut bounds = Vec::with_capacity(2 * side * stride);
        for level in 0..=side.ilog2() {
            let mut coarser = vec![EMPTY; cells.len()];
            for (y, x) in (0..side >> level).flat_map(|y| (0..stride).map(move |x| (y, x))) {
                let four = [0, 1, stride + 1, stride + 2].map(|step| cells[y * (stride + 1) + x + step]);
                let (near, far) = four.into_iter().fold(EMPTY, |all, one| (all.0.min(one.0), all.1.max(one.1)));
                bounds.push(far.to_bits() & 0xffff_0000 | near.to_bits() >> 16);
                if (x | y) & 1 == 0 {
                    coarser[y / 2 * (stride + 1) + x / 2] = (near, far);
                }
            }
            cells = coarser;
        }
        Self { width: width as u32, height: height as u32, stride: stride as u32, rows: 2 * side as u32, bounds }
    }

    /// The index of bounds that hold over the pixels nearest to a rectangle.
    #[inline(always)]
    fn covering(&self, (left, right): (f32, f32), (top, bottom): (f32, f32)) -> u32 {
        let pixel = |at: f32, count: u32| nearest_integer(min(max(at, 0.0), (count - 1) as f32));
        let (x, y) = (pixel(left, self.width), pixel(top, self.height));
        let extent = (pixel(right, self.width) - x).max(pixel(bottom, self.height) - y).max(1 << FINEST);
        // The logarithm, rounded up, from a float's exponent.
        let shift = (((extent - 1) as f32).to_bits() >> 23) - 126;
        (self.rows - (self.rows >> (shift - FINEST)) + (y as u32 >> shift)) * self.stride + (x as u32 >> shift)
    }

    /// The nearest and farthest depth, rounded outward.
    #[inline(always)]
    fn unpack(bounds: u32) -> (f32, f32) {
        (f32::from_bits(bounds << 16), f32::from_bits(bounds | 0xffff))
    }
}

// `f32::min` spends instructions on NaN. These give `b` if either is NaN.
#[inline(always)]
fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// A bit for each tile that may have a pixel that the target sees.
///
/// A tile lies between its two faces, at its nearest and farthest depth, so what holds for both holds for it.
#[inline(always)]
fn cull(group: &Group, lift: &Lift, pyramid: &Pyramid, tolerance: Tolerance) -> u64 {
    const MIDDLE: f32 = (SIDE - 1) as f32 / 2.0;
    /// Half a pixel more than a tile's reach, and this share of its depth, make up for rounding.
    const REACH: f32 = SIDE as f32 / 2.0;
    const SLACK: f32 = 1e-4;
    let (origin, offset) = (lift.direction(0.0, 0.0), lift.apply(0.0, 0.0, 0.0));
    let (across, down) = (lift.direction(REACH, 0.0), lift.direction(0.0, REACH));
    let spread = |axis: usize| (across[axis] - origin[axis]).abs() + (down[axis] - origin[axis]).abs();
    let spread = [spread(0), spread(1), spread(2)];
    let (width, height) = (pyramid.width as f32, pyramid.height as f32);

    let (mut cell, mut nearest, mut farthest) = ([0u32; GROUP], [0f32; GROUP], [0f32; GROUP]);
    for i in 0..GROUP {
        let middle = lift.direction(group.u[i] + MIDDLE, group.v[i] + MIDDLE);
        // A face's least and greatest `u z`, `v z` and `z`.
        let face = |z: f32, axis: usize| {
            (z * (middle[axis] - spread[axis]) + offset[axis], z * (middle[axis] + spread[axis]) + offset[axis])
        };
        let (near, far) = (group.near[i], group.far[i]);
        let (z_near, z_far) = (face(near, 2), face(far, 2));
        let (z_low, z_high) = (min(z_near.0, z_far.0), max(z_near.1, z_far.1));
        let (per_near, per_far) = ((1.0 / z_near.0, 1.0 / z_near.1), (1.0 / z_far.0, 1.0 / z_far.1));
        let along = |axis: usize, size: f32| {
            let (a, b) = (face(near, axis), face(far, axis));
            let after_start = (a.1 + z_near.1 > 0.0) | (b.1 + z_far.1 > 0.0);
            let before_end = (a.0 < size * z_near.1) | (b.0 < size * z_far.1);
            let low = min(min(a.0 * per_near.0, a.0 * per_near.1), min(b.0 * per_far.0, b.0 * per_far.1));
            let high = max(max(a.1 * per_near.0, a.1 * per_near.1), max(b.1 * per_far.0, b.1 * per_far.1));
            // A tile that reaches behind the camera may land anywhere.
            (after_start & before_end, if z_low > 0.0 { (low, high) } else { (0.0, size) })
        };
        let ((in_width, columns), (in_height, rows)) = (along(0, width), along(1, height));
        cell[i] = pyramid.covering(columns, rows);
        nearest[i] = max(z_low, 0.0) * max(1.0 - tolerance.relative - SLACK, 0.0) - tolerance.absolute;
        let reach = z_high * (1.0 + tolerance.relative + SLACK) + tolerance.absolute;
        farthest[i] = if in_width & in_height & (z_high > 0.0) { reach } else { f32::NAN };
    }
    if !farthest.iter().fold(false, |any, z| any | !z.is_nan()) {
        return 0;
    }
    let (mut bounds, mut flags) = ([0; GROUP], [0u8; GROUP]);
    look_up(&pyramid.bounds, &cell, &mut bounds);
    for i in 0..GROUP {
        let (near, far) = Pyramid::unpack(bounds[i]);
        flags[i] = u8::from((nearest[i] <= far) & (farthest[i] >= near));
    }
    pack_flags(&flags)
}

/// The pixels of a group's kept tiles: where each lands, its depth from there, and the depth that is there.
#[repr(align(64))]
struct Landed {
    index: [u32; AREA * GROUP],
    moved: [f32; AREA * GROUP],
    there: [f32; AREA * GROUP],
}

/// The bounds checks keep the compiler from gather instructions, which take twice as long as single loads.
#[inline(always)]
fn look_up<T: Copy>(values: &[T], index: &[u32], out: &mut [T]) {
    for (out, index) in out.as_chunks_mut::<8>().0.iter_mut().zip(index.as_chunks::<8>().0) {
        for i in 0..8 {
            out[i] = values[index[i] as usize];
        }
    }
}

vectorised! {
    fn count_seen(
        tiles: &Tiles, lift: Lift, target: &[f32], pyramid: &Pyramid, tolerance: Tolerance, landed: &mut Landed,
    ) -> u32 {
        let (width, height) = (pyramid.width, pyramid.height);
        let (origin, offset) = (lift.direction(0.0, 0.0), lift.apply(0.0, 0.0, 0.0));
        let mut within = [[0f32; AREA]; 3];
        for (axis, within) in within.iter_mut().enumerate() {
            for (i, step) in (0..).zip(within) {
                *step = lift.direction((i % SIDE as i32) as f32, (i / SIDE as i32) as f32)[axis] - origin[axis];
            }
        }
        let Landed { index, moved, there } = landed;
        let mut seen = 0;
        for group in &tiles.groups {
            let kept = cull(group, &lift, pyramid, tolerance);
            let slots = index.as_chunks_mut::<AREA>().0.iter_mut().zip(moved.as_chunks_mut::<AREA>().0);
            for (tile, (index, moved)) in set_bits(kept).zip(slots) {
                let (corner, depth) = (lift.direction(group.u[tile], group.v[tile]), &group.z[tile]);
                for i in 0..AREA {
                    let axis = |axis: usize| depth[i] * (corner[axis] + within[axis][i]) + offset[axis];
                    let (z, per_z) = (axis(2), 1.0 / axis(2));
                    let (column, row) = (nearest_integer(axis(0) * per_z) as u32, nearest_integer(axis(1) * per_z) as u32);
                    let in_view = (z > 0.0) & (column < width) & (row < height);
                    (index[i], moved[i]) = if in_view { (row * width + column, z) } else { (0, f32::NAN) };
                }
            }
            let len = kept.count_ones() as usize * AREA;
            look_up(target, &index[..len], there);
            for i in 0..len {
                let is_close = (moved[i] - there[i]).abs() <= tolerance.absolute + tolerance.relative * moved[i];
                seen += u32::from(is_close & (there[i] > 0.0));
            }
        }
        seen
    }
}
