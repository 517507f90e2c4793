//! A picture moved by its depth into other cameras.
//!
//! Each pixel is a tile that shares its corners with its neighbours on the same surface, so a surface stays
//! closed at any magnification. At a depth edge a tile keeps to its own depth, so nothing spans the gap.

use std::cell::RefCell;
use std::hint::black_box;

use rayon::prelude::*;

use super::surface::{Surface, bounds};
use crate::pinhole::Lift;
use crate::threads::pool;

pub type Rgb = [u8; 3];

/// Neighbouring tiles that are drawn together.
const LANES: usize = 16;
/// Tiles that land further apart than this many shifts are quicker to draw one by one.
const MOST_SHIFTS: i64 = 12;
/// A z-buffer entry has the depth's bits above the colour's, so the smaller number is the nearer surface.
/// Nothing drawn is black at depth NaN, whose bits come after those of every depth.
const NOTHING: u64 = (f32::NAN.to_bits() as u64) << 32;

thread_local! {
    /// All `NOTHING` between views. It has `LANES` spare entries at each end.
    static Z_BUFFER: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// Draws one view for each `Lift::into_image`, on the source's raster. Holes are black, with NaN depth.
pub fn warp(rgb: &[Rgb], depth: &[f32], width: usize, views: &[Lift], out_rgb: &mut [Rgb], out_depth: &mut [f32]) {
    let outputs = out_rgb.par_chunks_mut(depth.len()).zip(out_depth.par_chunks_mut(depth.len()));
    let pack = || rgb.iter().map(|&[r, g, b]| u32::from_le_bytes([r, g, b, 0])).collect::<Vec<_>>();
    pool().install(|| {
        let (surface, colours) = rayon::join(|| Surface::new(depth, width), pack);
        outputs.zip(views).with_max_len(1).for_each(|((out_rgb, out_depth), &view)| {
            Z_BUFFER.with_borrow_mut(|z_buffer| {
                z_buffer.resize(depth.len() + 2 * LANES, NOTHING);
                let mut pending = Vec::new();
                let mut tiles = Tiles::new(width.next_multiple_of(LANES));
                for (v, (depth, colours)) in depth.chunks(width).zip(colours.chunks(width)).enumerate() {
                    let Tiles { left, right, top, bottom, entry } = &mut tiles;
                    place_tiles(&surface, v, depth, view, left, right, top, bottom);
                    fill_entries(v, depth, colours, view, entry);
                    draw_tiles(&tiles, &mut pending, z_buffer, width);
                }
                unpack(&mut z_buffer[LANES..][..depth.len()], out_rgb, out_depth);
            });
        });
    });
}

/// The rectangles of target pixels that one row of source pixels covers, without their right and bottom ends.
/// Columns are counted from the tile's own. A tile that covers nothing is as far inside out as can be.
struct Tiles {
    left: Vec<i32>,
    right: Vec<i32>,
    top: Vec<i32>,
    bottom: Vec<i32>,
    entry: Vec<u64>,
}

/// `LANES` tiles, with the shifts and rows that are still to be drawn.
#[derive(Clone, Copy)]
struct Block {
    index: usize,
    shifts: (i32, i32),
    rows: (i32, i32),
}

impl Tiles {
    fn new(count: usize) -> Self {
        let (starts, ends) = (vec![i32::MAX; count], vec![i32::MIN; count]);
        Self { left: starts.clone(), right: ends.clone(), top: starts, bottom: ends, entry: vec![0; count] }
    }

    #[inline(never)]
    fn draw_singly(&self, first: usize, z_buffer: &mut [u64], width: usize) {
        for u in first..first + LANES {
            let (shifts, entry) = (self.left[u]..self.right[u], self.entry[u]);
            for row in self.top[u]..self.bottom[u] {
                for shift in shifts.clone() {
                    let nearest = &mut z_buffer[slot(u, row, shift, width)];
                    *nearest = entry.min(*nearest);
                }
            }
        }
    }
}

#[inline(always)]
fn slot(u: usize, row: i32, shift: i32, width: usize) -> usize {
    (LANES + row as usize * width + u).wrapping_add_signed(shift as isize)
}

/// A tile's corner in the target, as column, row and depth. Where the surface breaks it has the tile's depth.
#[inline(always)]
fn project(view: &Lift, u: f32, v: f32, shared_depth: f32, own_depth: f32) -> [f32; 3] {
    let [xz, yz, z] = view.apply(u, v, if shared_depth.is_nan() { own_depth } else { shared_depth });
    let scale = 1.0 / z;
    [xz * scale, yz * scale, z]
}

/// The first pixel at or after `place`, within `0..=limit`.
#[inline(always)]
fn pixel_from(place: f32, limit: f32) -> i32 {
    // Past 2²³ a float's low bits are its integer value. An `as` cast would not vectorise.
    const WHOLE: f32 = (1 << 23) as f32;
    let place = if place > 0.0 { place } else { 0.0 };
    (((if place < limit { place } else { limit }).ceil() + WHOLE).to_bits() - WHOLE.to_bits()) as i32
}

#[inline(always)]
fn span(starts: &[i32; LANES], ends: &[i32; LANES]) -> (i32, i32) {
    let start = starts.iter().fold(i32::MAX, |a, &b| a.min(b));
    let end = ends.iter().fold(i32::MIN, |a, &b| a.max(b));
    // Seeing that they become indices, the compiler would widen the lanes to 64 bits and reduce them singly.
    (black_box(start), black_box(end))
}

vectorised! {
    // Separate arguments tell the compiler that the outputs do not overlap.
    #[allow(clippy::too_many_arguments)]
    fn place_tiles(
        surface: &Surface, v: usize, depth: &[f32], view: Lift,
        left: &mut [i32], right: &mut [i32], top: &mut [i32], bottom: &mut [i32],
    ) {
        let (width, height) = (surface.width, surface.height);
        let (above, below, depth) = (surface.corners(v), surface.corners(v + 1), &depth[..width]);
        let corners = [&above[..width], &above[1..][..width], &below[..width], &below[1..][..width]];
        let (left, right) = (&mut left[..width], &mut right[..width]);
        let (top, bottom) = (&mut top[..width], &mut bottom[..width]);
        for u in 0..width {
            let (x, y, z) = (u as i32 as f32, v as f32, depth[u]);
            let a = project(&view, x - 0.5, y - 0.5, corners[0][u], z);
            let b = project(&view, x + 0.5, y - 0.5, corners[1][u], z);
            let c = project(&view, x - 0.5, y + 0.5, corners[2][u], z);
            let d = project(&view, x + 0.5, y + 0.5, corners[3][u], z);
            let (xs, ys) = (bounds([a[0], b[0], c[0], d[0]]), bounds([a[1], b[1], c[1], d[1]]));
            let (x0, x1) = (pixel_from(xs.0, width as f32), pixel_from(xs.1, width as f32));
            let (y0, y1) = (pixel_from(ys.0, height as f32), pixel_from(ys.1, height as f32));
            let ahead = bounds([a[2], b[2], c[2], d[2]]).0 > 0.0;
            let visible = (z > 0.0) & (z < f32::INFINITY) & ahead & (x1 > x0) & (y1 > y0);
            left[u] = if visible { x0 - u as i32 } else { i32::MAX };
            right[u] = if visible { x1 - u as i32 } else { i32::MIN };
            top[u] = if visible { y0 } else { i32::MAX };
            bottom[u] = if visible { y1 } else { i32::MIN };
        }
    }
}

vectorised! {
    fn fill_entries(v: usize, depth: &[f32], colours: &[u32], view: Lift, entry: &mut [u64]) {
        let (colours, entry) = (&colours[..depth.len()], &mut entry[..depth.len()]);
        for u in 0..depth.len() {
            let z = view.apply(u as i32 as f32, v as f32, depth[u])[2];
            entry[u] = u64::from(z.to_bits()) << 32 | u64::from(colours[u]);
        }
    }
}

vectorised! {
    /// Neighbours on one surface move by nearly the same shift, so each shift is one masked vector minimum.
    fn draw_tiles(tiles: &Tiles, pending: &mut Vec<Block>, z_buffer: &mut [u64], width: usize) {
        let entries = tiles.entry.as_chunks::<LANES>().0;
        let (lefts, rights) = (tiles.left.as_chunks().0, tiles.right.as_chunks().0);
        let (tops, bottoms) = (tiles.top.as_chunks().0, tiles.bottom.as_chunks().0);
        pending.clear();
        for block in 0..entries.len() {
            let (shifts, rows) = (span(&lefts[block], &rights[block]), span(&tops[block], &bottoms[block]));
            if rows.0 >= rows.1 {
                continue;
            }
            if i64::from(shifts.1 - shifts.0) * i64::from(rows.1 - rows.0) > MOST_SHIFTS {
                tiles.draw_singly(block * LANES, z_buffer, width);
            } else {
                pending.push(Block { index: block, shifts, rows });
            }
        }
        // One shift of each block in turn: a load that overlaps the last store would wait for it to finish.
        while !pending.is_empty() {
            let mut kept = 0;
            for at in 0..pending.len() {
                let Block { index, shifts: (shift, end), rows } = pending[at];
                let (left, right, top, bottom) = (&lefts[index], &rights[index], &tops[index], &bottoms[index]);
                let entry = &entries[index];
                for row in rows.0..rows.1 {
                    let nearest = &mut z_buffer[slot(index * LANES, row, shift, width)..][..LANES];
                    let row = black_box(row); // As in `span`.
                    for lane in 0..LANES {
                        let across = (left[lane] <= shift) & (shift < right[lane]);
                        let covers = across & (top[lane] <= row) & (row < bottom[lane]);
                        nearest[lane] = nearest[lane].min(entry[lane] | u64::from(covers).wrapping_sub(1));
                    }
                }
                pending[kept] = Block { index, shifts: (shift + 1, end), rows };
                kept += usize::from(shift + 1 < end);
            }
            pending.truncate(kept);
        }
    }
}

vectorised! {
    fn unpack(z_buffer: &mut [u64], rgb: &mut [Rgb], depth: &mut [f32]) {
        let (rgb, depth) = (&mut rgb[..z_buffer.len()], &mut depth[..z_buffer.len()]);
        for at in 0..z_buffer.len() {
            let entry = z_buffer[at];
            rgb[at] = [entry as u8, (entry >> 8) as u8, (entry >> 16) as u8];
            (depth[at], z_buffer[at]) = (f32::from_bits((entry >> 32) as u32), NOTHING);
        }
    }
}
