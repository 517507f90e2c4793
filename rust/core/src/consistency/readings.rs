//! How well rival readings of the same stored numbers explain a sample of points.

use glam::{DMat3, DVec3};

use super::Landing;
use crate::depth::Kind;
use crate::pinhole::{Lift, Pinhole};

/// Errors below this tell readings apart no further: it is about what rounding and interpolation leave.
const ERROR_FLOOR: f32 = 5e-4;
/// A point that is hidden or has moved is wrong under every reading, so one point can cost only this much.
const WORST_GAIN: f32 = -1.0;
const BLOCK: usize = 64;

/// Points of one map, and the map in which they are looked for. Values are as stored, NaN where invalid.
pub struct Pair<'a> {
    /// `u`, `v` and the value.
    pub points: &'a [[f32; 3]],
    pub target: &'a [f32],
    /// The typical error if the camera is taken not to move, which a reading has to beat.
    pub unmoved_error: f32,
}

pub struct Evidence<'a> {
    pub pairs: Vec<Pair<'a>>,
    pub width: usize,
    pub height: usize,
}

/// What one reading makes of one pair.
#[derive(Clone, Copy)]
pub struct Reading {
    pub rotation: DMat3,
    /// In the unit of the Z that `kind` gives.
    pub translation: DVec3,
    pub cameras: [Pinhole; 2],
    pub kind: Kind,
}

impl Evidence<'_> {
    /// Calls `each(errors, gains)` for the pair's points, a block at a time.
    ///
    /// A gain is the log of the ratio of the unmoved error to the point's own. A point out of view has a NaN
    /// error and gains nothing, so neither throwing points out nor shrinking the motion away can win.
    pub fn judge(&self, pair: usize, reading: &Reading, mut each: impl FnMut(&[f32], &[f32])) {
        let [a, b] = reading.cameras;
        let lift =
            Lift::new(b.matrix() * reading.rotation * a.matrix().inverse(), b.matrix() * reading.translation);
        let (mut errors, mut gains) = ([0.0; BLOCK], [0.0; BLOCK]);
        for points in self.pairs[pair].points.chunks(BLOCK) {
            judge_block(self, &self.pairs[pair], points, reading, lift, &mut errors, &mut gains);
            each(&errors[..points.len()], &gains[..points.len()]);
        }
    }
}

vectorised! {
    fn judge_block(
        evidence: &Evidence<'_>,
        pair: &Pair<'_>,
        points: &[[f32; 3]],
        reading: &Reading,
        lift: Lift,
        errors: &mut [f32; BLOCK],
        gains: &mut [f32; BLOCK],
    ) {
        let Reading { cameras: [a, b], kind, .. } = *reading;
        let (mut us, mut vs, mut moved, mut seen) = ([0f32; BLOCK], [0f32; BLOCK], [0f32; BLOCK], [f32::NAN; BLOCK]);
        for (i, &[u, v, value]) in points.iter().take(BLOCK).enumerate() {
            let (x, y) = a.normalise(u, v);
            let landing = Landing::of(&lift, u, v, kind.to_z(value, x, y));
            (us[i], vs[i], moved[i]) = (landing.u, landing.v, landing.z);
        }
        let (last_u, last_v) = ((evidence.width - 1) as f32, (evidence.height - 1) as f32);
        for i in 0..BLOCK {
            if (moved[i] > 0.0) & (us[i] >= 0.0) & (us[i] < last_u) & (vs[i] >= 0.0) & (vs[i] < last_v) {
                seen[i] = bilinear(pair.target, evidence.width, us[i], vs[i]);
            }
        }
        for i in 0..BLOCK {
            let (x, y) = b.normalise(us[i], vs[i]);
            errors[i] = Landing::error(moved[i], kind.to_z(seen[i], x, y));
            let gain = ln((pair.unmoved_error + ERROR_FLOOR) / (errors[i] + ERROR_FLOOR));
            gains[i] = if errors[i] >= 0.0 { if gain > WORST_GAIN { gain } else { WORST_GAIN } } else { 0.0 };
        }
    }
}

/// Interpolating makes the fit smooth in the scale, focal length and lag, which nearest pixels would not.
#[inline(always)]
fn bilinear(values: &[f32], width: usize, u: f32, v: f32) -> f32 {
    let (column, row) = (u as u32, v as u32);
    let corner = &values[row as usize * width + column as usize..][..width + 2];
    let (right, down) = (u - column as f32, v - row as f32);
    let upper = corner[0] + right * (corner[1] - corner[0]);
    let lower = corner[width] + right * (corner[width + 1] - corner[width]);
    upper + down * (lower - upper)
}

/// The natural logarithm to 1e-5, in arithmetic that vectorises: the exponent, and a series for the rest.
#[inline(always)]
fn ln(x: f32) -> f32 {
    let exponent = ((x.to_bits() >> 23) as i32 - 127) as f32;
    let mantissa = f32::from_bits(x.to_bits() & 0x007f_ffff | 1f32.to_bits());
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    exponent * std::f32::consts::LN_2 + s * (2.0 + s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_matches_the_library() {
        assert!([1e-4, 0.3, 1.0, 1.99, 777.0].iter().all(|&x: &f32| (ln(x) - x.ln()).abs() < 2e-5));
    }

    #[test]
    fn walking_towards_a_wall_gains_only_under_the_true_step() {
        let pair = Pair { points: &[[4.0, 4.0, 3.0]], target: &[2.0; 81], unmoved_error: 0.5 };
        let evidence = Evidence { pairs: vec![pair], width: 9, height: 9 };
        let gain = |translation| {
            let cameras = [[8.0, 8.0, 4.0, 4.0].into(); 2];
            let mut sum = 0.0;
            let reading = Reading { rotation: DMat3::IDENTITY, translation, cameras, kind: Kind::Z };
            evidence.judge(0, &reading, |_, gains| sum += gains[0]);
            sum
        };
        assert!(gain(-DVec3::Z) > 6.0 && gain(DVec3::ZERO).abs() < 1e-4 && gain(DVec3::Z) < 0.0);
        assert_eq!(gain(DVec3::X * 100.0), 0.0);
    }
}
