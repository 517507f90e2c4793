//! One depth map binned into voxels.
//!
//! A voxel covers many pixels, and the grid is the slow part. So only a pixel whose voxel differs from that
//! of its neighbours to one side and in the row before goes in. That still reaches every voxel.

use glam::{DMat3, IVec3, Vec4};

use super::grid::{Grid, key_of};
use crate::Result;
use crate::depth::DepthMap;
use crate::lanes::{nearest_integer, pack_flags, set_bits};
use crate::pinhole::{Lift, Pinhole};
use crate::pose::Pose;

const NO_VOXEL: u32 = 0;
/// Samples that go through each stage together.
const BATCH: usize = 256;

/// The colours of a depth map's view, at a size of their own.
#[derive(Clone, Copy)]
pub struct Picture<'a> {
    pub rgb: &'a [[u8; 3]],
    pub size: (usize, usize),
}

impl Picture<'_> {
    #[inline(always)]
    fn colour_of(self, [u, v]: [u32; 2], map: &DepthMap) -> [u8; 3] {
        let nearest = |at: u32, from: usize, to: usize| (2 * at as usize + 1) * to / (2 * from);
        self.rgb[nearest(v, map.height, self.size.1) * self.size.0 + nearest(u, map.width, self.size.0)]
    }
}

/// A depth map's camera, in a world whose unit is the voxel.
pub struct Sensor {
    /// Gives places relative to the centre of `home`, which keeps f32 exact enough anywhere.
    lift: Lift,
    home: IVec3,
    far: f32,
    map_index: u32,
}

impl Sensor {
    pub fn new(map_index: usize, camera: Pinhole, world_from_cam: Pose, voxel: f64, far: f32) -> Self {
        let centre = world_from_cam.translation / voxel;
        let linear = DMat3::from_quat(world_from_cam.rotation) * camera.matrix().inverse() / voxel;
        let lift = Lift::new(linear, centre - centre.floor() - 0.5);
        Self { lift, home: centre.floor().as_ivec3(), far, map_index: map_index as u32 }
    }
}

/// A thread's buffers for one row of pixels.
#[derive(Default)]
pub struct Rows {
    /// A hash of each pixel's voxel, with a spare at both ends.
    tags: Vec<u32>,
    tags_before: Vec<u32>,
    is_new: Vec<u8>,
    /// The column and row of the pixels that wait to go in.
    taken: Vec<[u32; 2]>,
}

vectorised! {
    /// Stops early once the grid's load passes `limit`.
    pub fn bin(
        map: &DepthMap, picture: Option<Picture>, sensor: &Sensor, rows: &mut Rows, grid: &mut Grid<f32>, limit: usize,
    ) -> Result<()> {
        let (width, lift, far) = (map.width, sensor.lift, sensor.far);
        for tags in [&mut rows.tags, &mut rows.tags_before] {
            tags.clear();
            tags.resize(width + 2, NO_VOXEL);
        }
        rows.is_new.resize(width.next_multiple_of(64), 0);
        // The pixels taken lie in a corner of their voxel's image. Maps take turns with the four corners.
        let (side, upward) = (2 * (sensor.map_index as usize & 1), sensor.map_index & 2 != 0);
        for line in 0..map.height {
            let v = if upward { map.height - 1 - line } else { line };
            let depth = &map.z[v * width..][..width];
            std::mem::swap(&mut rows.tags, &mut rows.tags_before);
            for (u, (&z, tag)) in depth.iter().zip(&mut rows.tags[1..]).enumerate() {
                let [x, y, w] = lift.apply(u as i32 as f32, v as f32, z);
                let [x, y, w] = [nearest_integer(x) as u32, nearest_integer(y) as u32, nearest_integer(w) as u32];
                let hash = x.wrapping_add(y.wrapping_mul(0x9e37_79b1)).wrapping_add(w.wrapping_mul(0x85eb_ca6b));
                *tag = if z <= far { hash << 1 | 1 } else { NO_VOXEL };
            }
            let neighbours = rows.tags[side..].iter().zip(&rows.tags_before[1..]);
            for ((is_new, &tag), (&beside, &before)) in rows.is_new.iter_mut().zip(&rows.tags[1..=width]).zip(neighbours) {
                *is_new = u8::from((tag != NO_VOXEL) & (tag != beside) & (tag != before));
            }
            for (chunk, flags) in rows.is_new.as_chunks::<64>().0.iter().enumerate() {
                rows.taken.extend(set_bits(pack_flags(flags)).map(|bit| [(64 * chunk + bit) as u32, v as u32]));
            }
            if rows.taken.len() >= 8 * BATCH || line + 1 == map.height {
                grid.reserve(rows.taken.len(), rows.taken.len())?;
                for pixels in rows.taken.chunks(BATCH) {
                    add(pixels, map, picture, sensor, grid);
                }
                rows.taken.clear();
                if grid.load() > limit {
                    break;
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn add(pixels: &[[u32; 2]], map: &DepthMap, picture: Option<Picture>, sensor: &Sensor, grid: &mut Grid<f32>) {
    let len = pixels.len().min(BATCH);
    let (mut depth, mut keys, mut places) = ([0f32; BATCH], [0; BATCH], [0; BATCH]);
    let mut samples = [[0f32; 4]; BATCH];
    for i in 0..len {
        depth[i] = map.z[pixels[i][1] as usize * map.width + pixels[i][0] as usize];
    }
    let (lift, home) = (sensor.lift, sensor.home.to_array());
    for i in 0..len {
        let place = lift.apply(pixels[i][0] as i32 as f32, pixels[i][1] as i32 as f32, depth[i]);
        let whole = |axis: usize| nearest_integer(place[axis]);
        let voxel = |axis: usize| whole(axis).wrapping_add(home[axis]);
        keys[i] = key_of([voxel(0), voxel(1), voxel(2)]);
        // A near view is the more exact, and shows a colour in more pixels.
        let weight = sensor.far / depth[i];
        let within = |axis: usize| weight * (place[axis] - whole(axis) as f32 + 0.5);
        samples[i] = [within(0), within(1), within(2), weight];
    }
    grid.locate(&keys[..len], &mut places);
    let accumulate = |sums: &mut [f32], sample: Vec4| (Vec4::from_slice(sums) + sample).write_to_slice(sums);
    for i in 0..len {
        let cell = &mut grid.cells[places[i] as usize];
        accumulate(&mut cell.sums[..4], samples[i].into());
        cell.first_map = cell.first_map.min(sensor.map_index);
        if let Some(picture) = picture {
            let [r, g, b] = picture.colour_of(pixels[i], map);
            // Black also stands for what the colour camera did not see, so it yields to any other colour.
            let weight = samples[i][3] * if r | g | b == 0 { 1e-4 } else { 1.0 };
            accumulate(&mut cell.sums[4..], Vec4::new(r.into(), g.into(), b.into(), 1.0) * weight);
        }
    }
}
