//! How well hypotheses about the same stored numbers explain a sample of points.

use glam::{DMat3, DVec2, DVec3, Vec2, Vec3};

use super::Landing;
use crate::depth::Kind;
use crate::pinhole::{Lift, Pinhole};

/// Relative errors below this tell hypotheses apart no further: rounding and interpolation leave as much.
const ERROR_FLOOR: f32 = 5e-4;
/// The same for tracked points.
const TRACKING_FLOOR_PX: f32 = 0.1;
/// A point that is hidden or has moved is wrong under every hypothesis, so one point can cost only this much.
const WORST_GAIN: f32 = -1.0;
const BLOCK: usize = 64;

/// Points of one frame, and what another frame shows of them.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    /// `u`, `v` and the stored depth value.
    pub points: &'a [[f32; 3]],
    pub seen: Seen<'a>,
    /// The typical error if the camera is taken not to move, which a hypothesis has to beat.
    pub unmoved_error: f32,
}

#[derive(Clone, Copy)]
pub enum Seen<'a> {
    Depth(StoredMap<'a>),
    /// The pixel that each point was tracked to. Its depth is not known.
    Tracks(&'a [[f32; 2]]),
}

/// Values as they are stored, NaN where invalid.
#[derive(Clone, Copy)]
pub struct StoredMap<'a> {
    pub values: &'a [f32],
    pub width: usize,
    pub height: usize,
    pub kind: Kind,
}

/// What one hypothesis makes of one pair.
#[derive(Clone, Copy)]
pub struct Motion {
    pub rotation: DMat3,
    /// In the unit of the Z that the map's kind gives.
    pub translation: DVec3,
    pub cameras: [Pinhole; 2],
}

impl Pair<'_> {
    /// Calls `each(errors, gains)` for the points, a block at a time.
    ///
    /// A gain is the log of the ratio of the unmoved error to the point's own. A point out of view has a NaN
    /// error and gains nothing, so neither throwing points out nor shrinking the motion away can win.
    pub fn judge(&self, motion: &Motion, mut each: impl FnMut(&[f32], &[f32])) {
        let [a, b] = motion.cameras;
        let lift = Lift::new(b.matrix() * motion.rotation * a.matrix().inverse(), b.matrix() * motion.translation);
        for (block, points) in self.points.chunks(BLOCK).enumerate() {
            let (errors, floor) = match self.seen {
                Seen::Depth(map) => (depth_errors(points, map, motion.cameras, lift), ERROR_FLOOR),
                Seen::Tracks(tracks) => (epipolar_errors(points, &tracks[block * BLOCK..], &lift), TRACKING_FLOOR_PX),
            };
            each(&errors[..points.len()], &gains(&errors, self.unmoved_error, floor)[..points.len()]);
        }
    }
}

vectorised! {
    fn depth_errors(points: &[[f32; 3]], map: StoredMap<'_>, cameras: [Pinhole; 2], lift: Lift) -> [f32; BLOCK] {
        let (mut us, mut vs, mut moved) = ([0f32; BLOCK], [0f32; BLOCK], [0f32; BLOCK]);
        for (i, &[u, v, value]) in points.iter().take(BLOCK).enumerate() {
            let (x, y) = cameras[0].normalise(u, v);
            let landing = Landing::of(&lift, u, v, map.kind.to_z(value, x, y));
            (us[i], vs[i], moved[i]) = (landing.u, landing.v, landing.z);
        }
        let (last_u, last_v) = (map.width as f32 - 1.0, map.height as f32 - 1.0);
        let mut errors = [f32::NAN; BLOCK];
        for i in 0..BLOCK {
            if (moved[i] > 0.0) & (us[i] >= 0.0) & (us[i] < last_u) & (vs[i] >= 0.0) & (vs[i] < last_v) {
                errors[i] = bilinear(map.values, map.width, us[i], vs[i]);
            }
        }
        for i in 0..BLOCK {
            let (x, y) = cameras[1].normalise(us[i], vs[i]);
            errors[i] = Landing::error(moved[i], map.kind.to_z(errors[i], x, y));
        }
        errors
    }
}

/// The pixels from each track's end to the nearest place where its point could land.
fn epipolar_errors(points: &[[f32; 3]], tracks: &[[f32; 2]], lift: &Lift) -> [f32; BLOCK] {
    let epipole = Vec3::from(lift.apply(0.0, 0.0, 0.0)).as_dvec3();
    let mut errors = [f32::NAN; BLOCK];
    for ((error, &[u, v, _]), &track) in errors.iter_mut().zip(points).zip(tracks) {
        let (far, track) = (Vec3::from(lift.direction(u, v)).as_dvec3(), Vec2::from(track).as_dvec2());
        if let Some(inverse_depth) = nearest_inverse_depth(far, epipole, track) {
            let landing = far + epipole * inverse_depth;
            *error = track.distance(landing.truncate() / landing.z) as f32;
        }
    }
    errors
}

/// The inverse depth at which `far + epipole / depth` lands nearest to a track's end.
///
/// It is never negative, which is what tells a motion from its reverse.
#[inline(always)]
pub(super) fn nearest_inverse_depth(far: DVec3, epipole: DVec3, track: DVec2) -> Option<f64> {
    let start = far.truncate() / far.z;
    let towards = epipole.truncate() - start * epipole.z;
    // The landing is `start + share · towards`, and meets the epipole, at no depth at all, where share · z is 1.
    let share = ((track - start).dot(towards) / towards.length_squared()).max(0.0);
    let share = if share * epipole.z > 0.99 { 0.99 / epipole.z } else { share };
    (far.z > 0.0).then(|| share * far.z / (1.0 - share * epipole.z))
}

vectorised! {
    fn gains(errors: &[f32; BLOCK], unmoved_error: f32, floor: f32) -> [f32; BLOCK] {
        let mut gains = [0.0; BLOCK];
        for i in 0..BLOCK {
            let gain = ln((unmoved_error + floor) / (errors[i] + floor));
            gains[i] = if errors[i] >= 0.0 { gain.max(WORST_GAIN) } else { 0.0 };
        }
        gains
    }
}

/// Interpolating makes the fit smooth in the scale, focal length and lag, which nearest pixels would not.
#[inline(always)]
pub(super) fn bilinear(values: &[f32], width: usize, u: f32, v: f32) -> f32 {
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

    fn gain(seen: Seen<'_>, unmoved_error: f32, translation: DVec3) -> f32 {
        let motion = Motion { rotation: DMat3::IDENTITY, translation, cameras: [[8.0, 8.0, 4.0, 4.0].into(); 2] };
        let mut sum = 0.0;
        Pair { points: &[[4.0, 4.0, 3.0]], seen, unmoved_error }.judge(&motion, |_, gains| sum += gains[0]);
        sum
    }

    #[test]
    fn walking_towards_a_wall_gains_only_under_the_true_step() {
        let wall = Seen::Depth(StoredMap { values: &[2.0; 81], width: 9, height: 9, kind: Kind::Z });
        let gain = |translation| gain(wall, 0.5, translation);
        assert!(gain(-DVec3::Z) > 6.0 && gain(DVec3::ZERO).abs() < 1e-4 && gain(DVec3::Z) < 0.0);
        assert_eq!(gain(DVec3::X * 100.0), 0.0);
    }

    #[test]
    fn a_track_tells_a_step_from_its_reverse() {
        let moved_right = Seen::Tracks(&[[7.0, 4.0]]);
        assert!(gain(moved_right, 3.0, DVec3::X) > 3.0 && gain(moved_right, 3.0, -DVec3::X).abs() < 1e-4);
    }
}
