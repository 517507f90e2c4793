//! A depth map as a surface: where neighbouring pixels join, and where an edge parts them.

use crate::threads::fill_chunks;

/// Neighbours whose depths differ by less than this share are one surface, noise and rounding included.
const LEVEL_STEP: f32 = 0.03;
/// Up to this share they still are, if the slope goes on beyond them, as on a floor seen at a grazing angle.
const STEEP_STEP: f32 = 0.3;
/// The rim of pixels without depth that lets a corner look two pixels out.
const RIM: usize = 2;

pub struct Surface {
    pub width: usize,
    pub height: usize,
    /// `1 / z`, which is linear across a plane, or 0. It has a rim.
    nearness: Vec<f32>,
    /// The depth at each of the (height + 1) × (width + 1) pixel corners, NaN where the surface breaks.
    corner_depth: Vec<f32>,
}

impl Surface {
    /// `depth` has at least one pixel.
    pub fn new(depth: &[f32], width: usize) -> Self {
        let (height, stride) = (depth.len() / width, width + 2 * RIM);
        let mut nearness = vec![0.0; (height + 2 * RIM) * stride];
        for (row, depth) in nearness.chunks_mut(stride).skip(RIM).zip(depth.chunks(width)) {
            for (nearness, &z) in row[RIM..].iter_mut().zip(depth) {
                *nearness = if z > 0.0 { z.recip() } else { 0.0 };
            }
        }
        let mut corner_depth = vec![0.0; (height + 1) * (width + 1)];
        fill_chunks(&mut corner_depth, 64 * (width + 1), |offset, rows| {
            for (v, corners) in (offset / (width + 1)..).zip(rows.chunks_mut(width + 1)) {
                join_corners(&nearness[v * stride..], stride, corners);
            }
        });
        Self { width, height, nearness, corner_depth }
    }

    /// The corners along the top of pixel row `v`.
    pub fn corners(&self, v: usize) -> &[f32] {
        &self.corner_depth[v * (self.width + 1)..][..=self.width]
    }

    /// The same view on another raster: blended within a surface, and never across an edge.
    pub fn resample(&self, out: &mut [f32], width: usize) {
        let (height, stride) = (out.len() / width, self.width + 2 * RIM);
        // The corner nearest to a new pixel, and how far that pixel lies from the old centre before it, as it is
        // and rounded.
        let locate = |index: usize, new: usize, old: usize| {
            let place = (index as f32 + 0.5) * (old as f32 / new as f32) + 0.5;
            (place as usize, place.fract(), place.fract().round())
        };
        let columns: Vec<_> = (0..width).map(|u| locate(u, width, self.width)).collect();
        fill_chunks(out, 64 * width, |offset, rows| {
            for (v, row) in (offset / width..).zip(rows.chunks_mut(width)) {
                let (y, down, whole_down) = locate(v, height, self.height);
                let (corners, cells) = (self.corners(y), &self.nearness[(y + RIM - 1) * stride + RIM - 1..]);
                for (z, &(x, across, whole_across)) in row.iter_mut().zip(&columns) {
                    let (s, t) = if corners[x].is_nan() { (whole_across, whole_down) } else { (across, down) };
                    let along = |at: usize| cells[at] * (1.0 - s) + cells[at + 1] * s;
                    let nearness = along(x) * (1.0 - t) + along(x + stride) * t;
                    *z = if nearness > 0.0 { nearness.recip() } else { f32::NAN };
                }
            }
        });
    }
}

#[inline(always)]
pub(super) fn bounds([a, b, c, d]: [f32; 4]) -> (f32, f32) {
    // `f32::min` spends instructions on NaN.
    let (min, max) = (|p: f32, q: f32| if p < q { p } else { q }, |p: f32, q: f32| if p > q { p } else { q });
    (min(min(a, b), min(c, d)), max(max(a, b), max(c, d)))
}

vectorised! {
    /// `rows` starts with the four rows of nearness around a row of corners.
    fn join_corners(rows: &[f32], stride: usize, corners: &mut [f32]) {
        let count = corners.len();
        let from = |v: usize, u: usize| &rows[v * stride + u..][..count];
        let inner = [from(1, 1), from(1, 2), from(2, 1), from(2, 2)];
        let outer = [from(0, 0), from(0, 3), from(3, 0), from(3, 3)];
        for u in 0..count {
            let [a, b, c, d] = [inner[0][u], inner[1][u], inner[2][u], inner[3][u]];
            let (far, near) = bounds([a, b, c, d]);
            let (outer_far, outer_near) = bounds([outer[0][u], outer[1][u], outer[2][u], outer[3][u]]);
            let (step, outer_step) = (near - far, outer_near - outer_far);
            // Three times as far out a plane has changed three times as much, and a step no more at all.
            let slopes = (outer_step > 2.3 * step) & (outer_step < 4.0 * step);
            let limit = if slopes { STEEP_STEP } else { LEVEL_STEP };
            corners[u] = if step < limit * far { 4.0 / ((a + b) + (c + d)) } else { f32::NAN };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn middle_corner(nearness_by_column: [f32; 4]) -> f32 {
        Surface::new(&nearness_by_column.map(f32::recip).repeat(4), 4).corners(2)[2]
    }

    #[test]
    fn a_steep_plane_joins_where_a_step_of_the_same_height_breaks() {
        assert!((middle_corner([0.9, 1.0, 1.1, 1.2]) - 1.0 / 1.05).abs() < 1e-6);
        assert!(middle_corner([1.0, 1.0, 1.1, 1.1]).is_nan());
    }
}
