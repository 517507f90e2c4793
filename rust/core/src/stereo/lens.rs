//! Cameras with distortion. Rays stand in for image-plane points, which cannot reach 90° off the axis.

use std::f64::consts::PI;

use glam::{DMat2, DVec2, DVec3};

use crate::pinhole::Pinhole;

const NEWTON_STEPS: usize = 50;
const TOLERANCE: f64 = 1e-12;
/// A radial-tangential lens is taken to see up to 87° off its axis.
const MAX_PINHOLE_RADIUS: f64 = 20.0;

/// `r (1 + k1 r² + k2 r⁴ + k3 r⁶ + k4 r⁸)`, used only as far as it rises: beyond, two rays share a pixel.
#[derive(Clone, Copy, Debug)]
struct Radial {
    k: [f64; 4],
    limit: f64,
}

impl Radial {
    fn new(k: [f64; 4], widest: f64) -> Self {
        const SAMPLES: usize = 4096;
        let whole = Self { k, limit: widest };
        let radii = (1..=SAMPLES).map(|i| widest * i as f64 / SAMPLES as f64);
        Self { k, limit: radii.take_while(|r| whole.slope(r * r) > 0.0).last().unwrap_or(0.0) }
    }

    fn gain(&self, r2: f64) -> f64 {
        let [k1, k2, k3, k4] = self.k;
        1.0 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k4)))
    }

    /// The derivative of `gain` by `r2`.
    fn gain_rate(&self, r2: f64) -> f64 {
        let [k1, k2, k3, k4] = self.k;
        k1 + r2 * (2.0 * k2 + r2 * (3.0 * k3 + r2 * 4.0 * k4))
    }

    fn slope(&self, r2: f64) -> f64 {
        self.gain(r2) + 2.0 * r2 * self.gain_rate(r2)
    }

    /// Newton's method, kept inside a bracket so that it cannot cross the fold.
    fn invert(&self, distorted: f64) -> Option<f64> {
        let (mut low, mut high, mut r) = (0.0, self.limit, distorted.min(self.limit));
        for _ in 0..NEWTON_STEPS {
            let excess = r * self.gain(r * r) - distorted;
            if excess.abs() < TOLERANCE {
                return Some(r);
            }
            *(if excess > 0.0 { &mut high } else { &mut low }) = r;
            let next = r - excess / self.slope(r * r);
            r = if low < next && next < high { next } else { 0.5 * (low + high) };
        }
        None
    }
}

#[derive(Clone, Copy, Debug)]
enum Model {
    RadialTangential { p1: f64, p2: f64 },
    KannalaBrandt,
}

#[derive(Clone, Copy, Debug)]
pub struct Lens {
    focal: DVec2,
    centre: DVec2,
    radial: Radial,
    model: Model,
}

impl Lens {
    /// The coefficients come in OpenCV's order.
    pub fn radial_tangential(pinhole: Pinhole, [k1, k2, p1, p2, k3]: [f64; 5]) -> Self {
        let radial = Radial::new([k1, k2, k3, 0.0], MAX_PINHOLE_RADIUS);
        Self::new(pinhole, radial, Model::RadialTangential { p1, p2 })
    }

    pub fn kannala_brandt(pinhole: Pinhole, k: [f64; 4]) -> Self {
        Self::new(pinhole, Radial::new(k, PI), Model::KannalaBrandt)
    }

    fn new(Pinhole { fx, fy, cx, cy }: Pinhole, radial: Radial, model: Model) -> Self {
        Self { focal: DVec2::new(fx, fy), centre: DVec2::new(cx, cy), radial, model }
    }

    /// The pixel of a point in the camera's frame, if the lens can see it.
    pub fn project(&self, point: DVec3) -> Option<DVec2> {
        let distorted = match self.model {
            Model::RadialTangential { p1, p2 } => {
                let on_plane = point.truncate() / point.z;
                let seen = point.z > 0.0 && on_plane.length_squared() <= self.radial.limit.powi(2);
                seen.then(|| self.distort(on_plane, p1, p2))?
            }
            Model::KannalaBrandt => {
                let off_axis = point.truncate().length();
                let angle = off_axis.atan2(point.z);
                let seen = angle <= self.radial.limit && (off_axis > 0.0 || point.z > 0.0);
                let radius = angle * self.radial.gain(angle * angle);
                seen.then(|| point.truncate() * (radius / off_axis.max(f64::MIN_POSITIVE)))?
            }
        };
        Some(distorted * self.focal + self.centre)
    }

    /// The unit ray through a pixel, if one lands there.
    pub fn unproject(&self, pixel: DVec2) -> Option<DVec3> {
        let distorted = (pixel - self.centre) / self.focal;
        let (outward, radius) = (distorted.normalize_or_zero(), self.radial.invert(distorted.length())?);
        let Model::RadialTangential { p1, p2 } = self.model else {
            let (sin, cos) = radius.sin_cos();
            return Some((outward * sin).extend(cos));
        };
        let mut on_plane = outward * radius;
        for _ in 0..NEWTON_STEPS {
            let excess = self.distort(on_plane, p1, p2) - distorted;
            if excess.length_squared() < TOLERANCE * TOLERANCE {
                return (on_plane.length() <= self.radial.limit).then(|| on_plane.extend(1.0).normalize());
            }
            on_plane -= self.distortion_jacobian(on_plane, p1, p2).inverse() * excess;
        }
        None
    }

    fn distort(&self, on_plane: DVec2, p1: f64, p2: f64) -> DVec2 {
        let (DVec2 { x, y }, r2) = (on_plane, on_plane.length_squared());
        let tangential =
            DVec2::new(2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x), p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y);
        on_plane * self.radial.gain(r2) + tangential
    }

    fn distortion_jacobian(&self, on_plane: DVec2, p1: f64, p2: f64) -> DMat2 {
        let (DVec2 { x, y }, r2) = (on_plane, on_plane.length_squared());
        let (gain, rate) = (self.radial.gain(r2), 2.0 * self.radial.gain_rate(r2));
        let mixed = rate * x * y + 2.0 * (p1 * x + p2 * y);
        DMat2::from_cols(
            DVec2::new(gain + rate * x * x + 2.0 * p1 * y + 6.0 * p2 * x, mixed),
            DVec2::new(mixed, gain + rate * y * y + 6.0 * p1 * y + 2.0 * p2 * x),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: Pinhole = Pinhole { fx: 1.0, fy: 1.0, cx: 0.0, cy: 0.0 };

    #[test]
    fn an_ideal_fisheye_maps_angle_to_radius_behind_the_camera_too() {
        let (lens, ray) = (Lens::kannala_brandt(UNIT, [0.0; 4]), DVec3::new(2f64.sin(), 0.0, 2f64.cos()));
        assert!(lens.project(ray).unwrap().abs_diff_eq(DVec2::new(2.0, 0.0), 1e-12));
        assert!(lens.unproject(DVec2::new(2.0, 0.0)).unwrap().abs_diff_eq(ray, 1e-12));
    }

    #[test]
    fn nothing_is_seen_past_the_fold() {
        // r (1 − r² / 3) peaks at r = 1, with 2/3.
        let lens = Lens::radial_tangential(UNIT, [-1.0 / 3.0, 0.0, 0.0, 0.0, 0.0]);
        assert!(lens.project(DVec3::new(0.9, 0.0, 1.0)).is_some());
        assert!(lens.project(DVec3::new(1.1, 0.0, 1.0)).is_none());
        assert!(lens.unproject(DVec2::new(0.7, 0.0)).is_none());
    }
}
