//! From stored numbers to view-space Z.

use super::DepthMap;
use crate::pinhole::Pinhole;

/// No surface lies at exactly one depth that is this many times that of all else in view.
const SKY_GAP: f32 = 50.0;
/// Nor does one lie this far away, in any unit. Blender's background is 1e10.
const ALWAYS_SKY: f32 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Z,
    /// The distance from the camera's centre.
    Ray,
    /// `1 / z`.
    Inverse,
}

impl Kind {
    /// Z from a value at the normalised image point `(x, y)`.
    #[inline(always)]
    pub fn to_z(self, value: f32, x: f32, y: f32) -> f32 {
        match self {
            Self::Z => value,
            Self::Ray => value / (1.0 + y * y + x * x).sqrt(),
            Self::Inverse => 1.0 / value,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Meaning {
    pub kind: Kind,
    /// The stored number is the value times this, plus `offset`.
    pub scale: f32,
    pub offset: f32,
    pub bottom_first: bool,
    /// Stored numbers that stand for no depth, beside those that are not positive and finite.
    pub invalid: Vec<f32>,
    /// Z up to this belongs to a viewmodel, which moves with the camera.
    pub near: f32,
    /// Z from this on is sky.
    pub far: f32,
}

/// What one map holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    pub scene_pixels: u32,
    pub scene_nearest: f32,
    pub viewmodel_pixels: u32,
    pub viewmodel_nearest: f32,
    pub viewmodel_farthest: f32,
    /// Equal for equal maps.
    pub fingerprint: u32,
}

impl Meaning {
    /// Turns stored numbers into Z in place, with NaN for all that is not the scene.
    pub fn apply(&self, camera: Pinhole, map: &mut DepthMap) -> Quality {
        apply(self, camera, map)
    }
}

vectorised! {
    fn apply(meaning: &Meaning, camera: Pinhole, map: &mut DepthMap) -> Quality {
        for &invalid in &meaning.invalid {
            blank(&mut map.z, invalid);
        }
        if meaning.bottom_first {
            map.z.reverse();
            map.z.chunks_exact_mut(map.width).for_each(<[f32]>::reverse);
        }
        let is_plain = meaning.kind != Kind::Inverse && meaning.scale > 0.0;
        if let Some(sky) = (is_plain && meaning.far == f32::INFINITY).then(|| background(&map.z)).flatten() {
            blank(&mut map.z, sky);
        }
        if meaning.offset != 0.0 {
            blank(&mut map.z, 0.0);
        }
        if meaning.kind != Kind::Z || meaning.scale != 1.0 || meaning.offset != 0.0 {
            for (v, row) in map.z.chunks_exact_mut(map.width).enumerate() {
                for (u, value) in row.iter_mut().enumerate() {
                    let (x, y) = camera.normalise(u as i32 as f32, v as f32);
                    *value = meaning.kind.to_z((*value - meaning.offset) / meaning.scale, x, y);
                }
            }
        }
        keep_scene(&mut map.z, meaning.near, meaning.far)
    }
}

#[inline(always)]
fn blank(values: &mut [f32], mark: f32) {
    values.iter_mut().for_each(|value| *value = if *value == mark { f32::NAN } else { *value });
}

/// The one value that a renderer writes where a ray hits nothing, if the map has it.
#[inline(always)]
fn background(values: &[f32]) -> Option<f32> {
    // One more in the exponent carries infinity and NaN into the sign, so a plain integer maximum, which
    // vectorises, finds the largest finite value.
    const STEP: i32 = 1 << 23;
    let mut highest = STEP;
    for value in values {
        highest = highest.max((value.to_bits() as i32).wrapping_add(STEP));
    }
    let top = f32::from_bits((highest - STEP) as u32);
    let has_any_above = |least: f32| {
        values.chunks(1024).any(|chunk| chunk.iter().fold(false, |any, &value| any | ((value > least) & (value < top))))
    };
    (!has_any_above(top / SKY_GAP) && (top >= ALWAYS_SKY || has_any_above(0.0))).then_some(top)
}

#[inline(always)]
fn keep_scene(depth: &mut [f32], near: f32, far: f32) -> Quality {
    // Positive floats order as their bits do, and integer minima vectorise where float ones do not.
    let none = f32::NAN.to_bits();
    let (mut scene_pixels, mut viewmodel_pixels, mut fingerprint) = (0, 0, 0u32);
    let (mut scene_nearest, mut viewmodel_nearest, mut viewmodel_farthest) = (none, none, 0);
    let mut weight = 1u32;
    for z in depth {
        let (in_scene, in_viewmodel) = ((*z > near) & (*z < far), (*z > 0.0) & (*z <= near));
        let kept = if in_scene { z.to_bits() } else { none };
        scene_pixels += u32::from(in_scene);
        scene_nearest = scene_nearest.min(kept);
        viewmodel_pixels += u32::from(in_viewmodel);
        viewmodel_nearest = viewmodel_nearest.min(if in_viewmodel { z.to_bits() } else { none });
        viewmodel_farthest = viewmodel_farthest.max(if in_viewmodel { z.to_bits() } else { 0 });
        // Half floats leave the low 13 bits empty.
        fingerprint = fingerprint.wrapping_add(kept.rotate_right(13).wrapping_mul(weight));
        weight = weight.wrapping_add(2);
        *z = f32::from_bits(kept);
    }
    Quality {
        scene_pixels,
        scene_nearest: f32::from_bits(scene_nearest),
        viewmodel_pixels,
        viewmodel_nearest: f32::from_bits(viewmodel_nearest),
        viewmodel_farthest: if viewmodel_pixels > 0 { f32::from_bits(viewmodel_farthest) } else { f32::NAN },
        fingerprint,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scene_is_left() {
        let meaning = Meaning {
            kind: Kind::Z,
            scale: 1000.0,
            offset: 0.0,
            bottom_first: false,
            invalid: vec![65535.0],
            near: 1.0,
            far: 100.0,
        };
        let mut map = DepthMap { width: 5, height: 1, z: vec![0.0, 500.0, 2500.0, 65535.0, 2e5] };
        let quality = meaning.apply([1.0; 4].into(), &mut map);
        assert_eq!(map.z.iter().filter(|z| !z.is_nan()).collect::<Vec<_>>(), [&2.5]);
        assert_eq!((quality.scene_pixels, quality.viewmodel_pixels, quality.viewmodel_farthest), (1, 1, 0.5));
    }

    #[test]
    fn a_ray_is_longer_than_its_z() {
        assert_eq!(Kind::Ray.to_z(3.0, 2.0, 2.0), 1.0);
    }
}
