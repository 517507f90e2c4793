//! A picture moved by its depth into other cameras.
//!
//! Each pixel is a tile that shares its corners with its neighbours on the same surface, so a surface stays
//! closed at any magnification. At a depth edge a tile keeps to its own depth, so nothing spans the gap.

use std::cell::RefCell;

use rayon::prelude::*;

use super::surface::{Surface, bounds};
use crate::pinhole::Lift;
use crate::threads::pool;

pub type Rgb = [u8; 3];

/// A z-buffer entry has the depth's bits above the colour's, so the smaller number is the nearer surface.
/// Nothing drawn is black at depth NaN, whose bits come after those of every depth.
const NOTHING: u64 = (f32::NAN.to_bits() as u64) << 32;

thread_local! {
    /// All `NOTHING` between views.
    static Z_BUFFER: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// Draws one view for each `Lift::into_image`, on the source's raster. Holes are black, with NaN depth.
pub fn warp(
    rgb: &[Rgb],
    depth: &[f32],
    width: usize,
    views: &[Lift],
    out_rgb: &mut [Rgb],
    out_depth: &mut [f32],
) {
    let surface = Surface::new(depth, width);
    let colours: Vec<u32> = rgb.iter().map(|&[r, g, b]| u32::from_le_bytes([r, g, b, 0])).collect();
    let outputs = out_rgb.par_chunks_mut(depth.len()).zip(out_depth.par_chunks_mut(depth.len()));
    pool().install(|| {
        outputs.zip(views).for_each(|((out_rgb, out_depth), &view)| {
            Z_BUFFER.with_borrow_mut(|z_buffer| {
                // Tiles that cover no pixel go to a spare row, which costs less than a branch.
                z_buffer.resize(depth.len() + width, NOTHING);
                let mut tiles = Tiles::new(width);
                for (v, (depth, colours)) in depth.chunks(width).zip(colours.chunks(width)).enumerate() {
                    let Tiles { first, columns, rows, entry } = &mut tiles;
                    place_tiles(&surface, v, depth, colours, view, first, columns, rows, entry);
                    tiles.draw(z_buffer, width);
                }
                z_buffer.truncate(depth.len());
                unpack(z_buffer, out_rgb, out_depth);
            });
        });
    });
}

/// The rectangles of target pixels that one row of source pixels covers.
struct Tiles {
    first: Vec<u32>,
    /// Beyond the first column and row.
    columns: Vec<u32>,
    rows: Vec<u32>,
    entry: Vec<u64>,
}

impl Tiles {
    fn new(count: usize) -> Self {
        Self { first: vec![0; count], columns: vec![0; count], rows: vec![0; count], entry: vec![0; count] }
    }

    fn draw(&self, z_buffer: &mut [u64], width: usize) {
        let (first, columns, rows) = (&self.first[..width], &self.columns[..width], &self.rows[..width]);
        for (u, &entry) in self.entry[..width].iter().enumerate() {
            let (first, columns, rows) = (first[u] as usize, columns[u] as usize, rows[u] as usize);
            let mut plot = |at: usize| z_buffer[at] = z_buffer[at].min(entry);
            plot(first);
            if columns | rows == 0 {
                continue;
            }
            if columns | rows == 1 {
                plot(first + columns);
                plot(first + rows * width);
                plot(first + rows * width + columns);
            } else {
                for row in 0..rows + 1 {
                    for column in 0..columns + 1 {
                        plot(first + row * width + column);
                    }
                }
            }
        }
    }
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
fn pixel_from(place: f32, limit: f32) -> u32 {
    // Past 2²³ a float's low bits are its integer value. An `as` cast would not vectorise.
    const WHOLE: f32 = (1 << 23) as f32;
    let place = if place > 0.0 { place } else { 0.0 };
    ((if place < limit { place } else { limit }).ceil() + WHOLE).to_bits() - WHOLE.to_bits()
}

vectorised! {
    #[allow(clippy::too_many_arguments)]
    fn place_tiles(
        surface: &Surface, v: usize, depth: &[f32], colours: &[u32], view: Lift,
        first: &mut [u32], columns: &mut [u32], rows: &mut [u32], entry: &mut [u64],
    ) {
        let (width, height) = (surface.width, surface.height);
        let (above, below) = (surface.corners(v), surface.corners(v + 1));
        let corners = [&above[..width], &above[1..][..width], &below[..width], &below[1..][..width]];
        let (depth, colours, entry) = (&depth[..width], &colours[..width], &mut entry[..width]);
        let (first, columns, rows) = (&mut first[..width], &mut columns[..width], &mut rows[..width]);
        for u in 0..width {
            let (x, y, z) = (u as i32 as f32, v as f32, depth[u]);
            let a = project(&view, x - 0.5, y - 0.5, corners[0][u], z);
            let b = project(&view, x + 0.5, y - 0.5, corners[1][u], z);
            let c = project(&view, x - 0.5, y + 0.5, corners[2][u], z);
            let d = project(&view, x + 0.5, y + 0.5, corners[3][u], z);
            let mut visible = (z > 0.0) & (z < f32::INFINITY) & (bounds([a[2], b[2], c[2], d[2]]).0 > 0.0);
            let (left, right) = bounds([a[0], b[0], c[0], d[0]]);
            let (top, bottom) = bounds([a[1], b[1], c[1], d[1]]);
            let (left, right) = (pixel_from(left, width as f32), pixel_from(right, width as f32));
            let (top, bottom) = (pixel_from(top, height as f32), pixel_from(bottom, height as f32));
            visible &= (right > left) & (bottom > top);
            first[u] = if visible { top * width as u32 + left } else { (height * width + u) as u32 };
            columns[u] = if visible { right - left - 1 } else { 0 };
            rows[u] = if visible { bottom - top - 1 } else { 0 };
            entry[u] = u64::from(view.apply(x, y, z)[2].to_bits()) << 32 | u64::from(colours[u]);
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
