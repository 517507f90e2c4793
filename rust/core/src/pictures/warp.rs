//! Two pictures of one depth map's points, and how well their textures agree.

use super::plane::Plane;
use crate::lanes::nearest_integer;
use crate::pinhole::Lift;

/// The side of the squares that are each correlated on their own.
pub const TILE: usize = 16;
/// Differences are taken across this many pixels. With the picture's own blur that passes a band of detail.
const REACH: usize = 2;
/// A tile whose differences are this large, in grey levels, has half the say of one with strong texture.
const FAINT: f32 = 4.0;

vectorised! {
    /// The picture's brightness at each pixel of a depth map: NaN where there is no depth, or it is out of view.
    pub fn drape(picture: &Plane, depth: &[f32], width: usize, lift: Lift, out: &mut [f32]) {
        let (mut xs, mut ys) = (vec![0.0; width], vec![0.0; width]);
        for (v, (depth, out)) in depth.chunks_exact(width).zip(out.chunks_exact_mut(width)).enumerate() {
            for (u, ((&z, x), y)) in depth.iter().zip(&mut xs).zip(&mut ys).enumerate() {
                let [uz, vz, z] = lift.apply(u as i32 as f32, v as f32, z);
                let per_z = if z > 0.0 { 1.0 / z } else { f32::NAN };
                (*x, *y) = (uz * per_z, vz * per_z);
            }
            picture.sample(&xs, &ys, out);
        }
    }
}

/// Sets to NaN each point of `depth` that lands in a second map of its size, and is not there within `tolerance`.
///
/// What is left stands still and is not hidden, or is out of that map's view.
pub fn drop_changed(depth: &mut [f32], other: &[f32], width: usize, lift: Lift, tolerance: f32) {
    for (v, row) in depth.chunks_exact_mut(width).enumerate() {
        for (u, z) in row.iter_mut().enumerate() {
            let [uz, vz, moved] = lift.apply(u as f32, v as f32, *z);
            let [column, line] = [uz, vz].map(|scaled| nearest_integer(scaled / moved) as u32 as usize);
            if moved > 0.0
                && column < width
                && other
                    .get(line * width + column)
                    .is_some_and(|seen| seen.is_nan() || (moved - seen).abs() > tolerance * seen)
            {
                *z = f32::NAN;
            }
        }
    }
}

vectorised! {
    /// For each tile, 1 − the correlation of the two rasters' differences, and how much say that has, from 0 to 1.
    ///
    /// The say follows the stronger texture, so that detail which only one picture has counts against them.
    pub fn compare(a: &[f32], b: &[f32], width: usize) -> Vec<[f32; 2]> {
        let (height, columns) = (a.len() / width, width.div_ceil(TILE));
        let len = width.saturating_sub(REACH);
        let mut tiles = Vec::new();
        for first in (0..height).step_by(TILE) {
            let mut sums = [(); 4].map(|()| vec![0.0; columns * TILE]);
            let [aa, ab, bb, count] = sums.each_mut().map(|sum| &mut sum[..len]);
            for y in first..(first + TILE).min(height.saturating_sub(REACH)) {
                for step in [REACH, REACH * width] {
                    let [a0, a1, b0, b1] = [(a, 0), (a, step), (b, 0), (b, step)].map(|(of, step)| &of[y * width + step..][..len]);
                    for x in 0..len {
                        let (da, db) = (a1[x] - a0[x], b1[x] - b0[x]);
                        let (da, db, one) = if (da * db).is_nan() { (0.0, 0.0, 0.0) } else { (da, db, 1.0) };
                        aa[x] += da * da;
                        ab[x] += da * db;
                        bb[x] += db * db;
                        count[x] += one;
                    }
                }
            }
            tiles.extend((0..columns).map(|column| {
                let [aa, ab, bb, count] = sums.each_ref().map(|sum| sum[column * TILE..][..TILE].iter().sum::<f32>());
                let energy = aa.max(bb);
                let say = count / (2 * TILE * TILE) as f32 * energy / (energy + count * FAINT * FAINT).max(1.0);
                [1.0 - ab / (aa * bb).sqrt().max(1e-3), say]
            }));
        }
        tiles
    }
}
