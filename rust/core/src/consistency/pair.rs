//! The exact median error of one pair, over every pixel.

use super::Landing;
use crate::depth::DepthMap;
use crate::lanes::{nearest_integer, pack_flags, set_bits};
use crate::pinhole::Lift;

/// Pixels that go through each stage together.
const BLOCK: usize = 256;
/// About this many pixels foretell where the median lies.
const PILOT_PIXELS: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub struct Agreement {
    /// The median of `|z_moved − z_seen| / z_seen`; NaN if no pixel could be compared.
    pub error: f32,
    pub pixels: u32,
}

/// Measures pairs, and keeps its buffer between them.
#[derive(Default)]
pub struct PairMeter {
    candidates: Vec<f32>,
}

impl PairMeter {
    /// Moves `a` into `b`'s image, and compares at the nearest pixel where both are valid.
    ///
    /// Only errors near the median need to be kept and ordered; the rest are just counted. A sparse pilot
    /// says what is near, and if it misleads, the pass runs again and keeps them all.
    pub fn measure(&mut self, a: &DepthMap, b: &DepthMap, lift: &Lift) -> Agreement {
        let likely = self.pilot(a, b, lift);
        for (low, high) in [likely, (0.0, f32::INFINITY)] {
            self.candidates.clear();
            let (below, pixels) = sift(a, b, *lift, low, high, &mut self.candidates);
            if let Some(rank) = (pixels / 2).checked_sub(below).filter(|&rank| (rank as usize) < self.candidates.len())
            {
                return Agreement { error: self.ranked(rank as usize), pixels };
            }
        }
        Agreement { error: f32::NAN, pixels: 0 }
    }

    fn pilot(&mut self, a: &DepthMap, b: &DepthMap, lift: &Lift) -> (f32, f32) {
        self.candidates.clear();
        let stride = (a.z.len() / PILOT_PIXELS).isqrt().max(4);
        for (line, v) in (stride / 2..a.height).step_by(stride).enumerate() {
            for u in (line % stride..a.width).step_by(stride) {
                let (index, z) = land(lift, u as f32, v as f32, a.z[v * a.width + u], b);
                let error = Landing::error(z, b.z[index as usize]);
                if error >= 0.0 {
                    self.candidates.push(error);
                }
            }
        }
        let count = self.candidates.len();
        // A sample's median is off by half the root of its size, in ranks. This is three times that.
        let margin = 3 * count.isqrt() / 2;
        if count < 64 {
            (0.0, f32::INFINITY)
        } else {
            (self.ranked(count / 2 - margin), self.ranked(count / 2 + margin))
        }
    }

    fn ranked(&mut self, rank: usize) -> f32 {
        *self.candidates.select_nth_unstable_by_key(rank, |error| error.to_bits()).1
    }
}

/// The index of the nearest pixel in `b` and the moved depth, which is NaN if the point is out of view.
#[inline(always)]
fn land(lift: &Lift, u: f32, v: f32, z: f32, b: &DepthMap) -> (u32, f32) {
    let landing = Landing::of(lift, u, v, z);
    let (column, row) = (nearest_integer(landing.u) as u32, nearest_integer(landing.v) as u32);
    let in_view = (landing.z > 0.0) & (column < b.width as u32) & (row < b.height as u32);
    if in_view { (row * b.width as u32 + column, landing.z) } else { (0, f32::NAN) }
}

/// Not inlined, so that it stays eight plain loads a turn: those take half the time of a vector gather.
#[inline(never)]
fn gather(values: &[f32], indexes: &[u32], found: &mut [f32]) {
    for (found, indexes) in found.as_chunks_mut::<8>().0.iter_mut().zip(indexes.as_chunks::<8>().0) {
        for i in 0..8 {
            found[i] = values[indexes[i] as usize];
        }
    }
}

vectorised! {
    /// Keeps the errors from `low` to `high`. Gives how many lie below, and how many there are in all.
    fn sift(a: &DepthMap, b: &DepthMap, lift: Lift, low: f32, high: f32, kept: &mut Vec<f32>) -> (u32, u32) {
        let (mut below, mut pixels) = (0, 0);
        let (mut index, mut moved, mut seen) = ([0u32; BLOCK], [0f32; BLOCK], [0f32; BLOCK]);
        let (mut errors, mut keep) = ([0f32; BLOCK], [0u8; BLOCK]);
        for (v, row) in a.z.chunks_exact(a.width).enumerate() {
            for (first_u, depth) in (0..).step_by(BLOCK).zip(row.chunks(BLOCK)) {
                if !(depth[0] > 0.0 || depth.iter().fold(false, |any, &z| any | (z > 0.0))) {
                    continue;
                }
                let len = depth.len().min(BLOCK);
                for i in 0..len {
                    (index[i], moved[i]) = land(&lift, (first_u + i as i32) as f32, v as f32, depth[i], b);
                }
                gather(&b.z, &index[..len.next_multiple_of(8)], &mut seen);
                keep[len..].fill(0);
                for i in 0..len {
                    errors[i] = Landing::error(moved[i], seen[i]);
                    pixels += u32::from(errors[i] >= 0.0);
                    below += u32::from(errors[i] < low);
                    keep[i] = u8::from((errors[i] >= low) & (errors[i] <= high));
                }
                for (flags, errors) in keep.as_chunks::<64>().0.iter().zip(errors.as_chunks::<64>().0) {
                    kept.extend(set_bits(pack_flags(flags)).map(|bit| errors[bit]));
                }
            }
        }
        (below, pixels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pose::Pose;

    fn still_lift() -> Lift {
        let camera = [256.0, 256.0, 128.0, 128.0].into();
        Lift::into_image(camera, Pose::IDENTITY, camera)
    }

    #[test]
    fn the_median_is_exact_even_where_the_pilot_is_misled() {
        let (width, height) = (301, 400);
        let b = DepthMap { width, height, z: vec![1.0; width * height] };
        let scattered = |i: usize| 1.0 + (i * 7919 % 1000) as f32 / 1024.0;
        // The pilot reads every fourth line, from line 2.
        let striped = |i: usize| if i / width % 4 == 2 { 9.0 } else { scattered(i) };
        for z in [(0..b.z.len()).map(scattered).collect::<Vec<_>>(), (0..b.z.len()).map(striped).collect()] {
            let mut sorted = z.clone();
            sorted.sort_by(f32::total_cmp);
            let found = PairMeter::default().measure(&DepthMap { width, height, z }, &b, &still_lift());
            assert_eq!((found.error, found.pixels as usize), (sorted[sorted.len() / 2] - 1.0, sorted.len()));
        }
    }

    #[test]
    fn blank_maps_give_no_figure() {
        let blank = DepthMap { width: 4, height: 4, z: vec![f32::NAN; 16] };
        assert!(PairMeter::default().measure(&blank, &blank, &still_lift()).error.is_nan());
    }
}
