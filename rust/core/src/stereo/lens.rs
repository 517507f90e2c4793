//! Cameras with distortion. Rays stand in for image-plane points, which cannot reach 90° off the axis.

use std::f64::consts::PI;

use glam::{DVec2, DVec3};

use crate::pinhole::Pinhole;
use crate::threads::fill_chunks;

const NEWTON_STEPS: usize = 50;
/// As many as nearly every pixel of a real lens needs.
const USUAL_STEPS: usize = 5;
const TOLERANCE: f64 = 1e-12;
/// A radial-tangential lens is taken to see up to 87° off its axis.
const MAX_PINHOLE_RADIUS: f64 = 20.0;

/// `r (1 + k1 r² + k2 r⁴ + k3 r⁶ + k4 r⁸)`, used only as far as it rises: beyond, two rays share a pixel.
#[derive(Clone, Copy, Debug)]
struct Radial {
    k: [f64; 4],
    /// The coefficients of a second such polynomial, by which OpenCV's rational model divides the first.
    divisor: Option<[f64; 4]>,
    limit: f64,
}

impl Radial {
    fn new(k: [f64; 4], divisor: Option<[f64; 4]>, widest: f64) -> Self {
        const SAMPLES: usize = 4096;
        let whole = Self { k, divisor, limit: widest };
        let radii = (1..=SAMPLES).map(|i| widest * i as f64 / SAMPLES as f64);
        let rises = |r2: f64| whole.slope(r2) > 0.0 && divisor.is_none_or(|k| polynomial(k, r2) > 0.0);
        Self { limit: radii.take_while(|r| rises(r * r)).last().unwrap_or(0.0), ..whole }
    }

    #[inline(always)]
    fn gain(&self, r2: f64) -> f64 {
        let gain = polynomial(self.k, r2);
        self.divisor.map_or(gain, |k| gain / polynomial(k, r2))
    }

    /// The derivative of `gain` by `r2`.
    #[inline(always)]
    fn gain_rate(&self, r2: f64) -> f64 {
        let rate = polynomial_rate(self.k, r2);
        self.divisor.map_or(rate, |k| (rate - self.gain(r2) * polynomial_rate(k, r2)) / polynomial(k, r2))
    }

    #[inline(always)]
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

#[inline(always)]
fn polynomial([k1, k2, k3, k4]: [f64; 4], r2: f64) -> f64 {
    1.0 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k4)))
}

#[inline(always)]
fn polynomial_rate([k1, k2, k3, k4]: [f64; 4], r2: f64) -> f64 {
    k1 + r2 * (2.0 * k2 + r2 * (3.0 * k3 + r2 * 4.0 * k4))
}

#[derive(Clone, Copy, Debug)]
enum Model {
    RadialTangential {
        p1: f64,
        p2: f64,
    },
    KannalaBrandt,
    /// Khomutenko's extended unified model, which needs no `Radial`.
    Ellipsoid {
        alpha: f64,
        beta: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Lens {
    focal: DVec2,
    centre: DVec2,
    radial: Radial,
    model: Model,
    /// `model` looks at the unit sphere from this far behind its centre.
    xi: f64,
}

impl Lens {
    /// The coefficients come in OpenCV's order.
    pub fn radial_tangential(pinhole: Pinhole, [k1, k2, p1, p2, k3]: [f64; 5]) -> Self {
        let radial = Radial::new([k1, k2, k3, 0.0], None, MAX_PINHOLE_RADIUS);
        Self::new(pinhole, radial, Model::RadialTangential { p1, p2 })
    }

    pub fn rational(pinhole: Pinhole, [k1, k2, p1, p2, k3, k4, k5, k6]: [f64; 8]) -> Self {
        let radial = Radial::new([k1, k2, k3, 0.0], Some([k4, k5, k6, 0.0]), MAX_PINHOLE_RADIUS);
        Self::new(pinhole, radial, Model::RadialTangential { p1, p2 })
    }

    pub fn kannala_brandt(pinhole: Pinhole, k: [f64; 4]) -> Self {
        Self::new(pinhole, Radial::new(k, None, PI), Model::KannalaBrandt)
    }

    pub fn eucm(pinhole: Pinhole, [alpha, beta]: [f64; 2]) -> Self {
        Self::new(pinhole, Radial { k: [0.0; 4], divisor: None, limit: PI }, Model::Ellipsoid { alpha, beta })
    }

    pub fn double_sphere(pinhole: Pinhole, [xi, alpha]: [f64; 2]) -> Self {
        Self { xi, ..Self::eucm(pinhole, [alpha, 1.0]) }
    }

    pub fn mei(pinhole: Pinhole, [xi, k1, k2, p1, p2]: [f64; 5]) -> Self {
        Self { xi, ..Self::radial_tangential(pinhole, [k1, k2, p1, p2, 0.0]) }
    }

    fn new(Pinhole { fx, fy, cx, cy }: Pinhole, radial: Radial, model: Model) -> Self {
        Self { focal: DVec2::new(fx, fy), centre: DVec2::new(cx, cy), radial, model, xi: 0.0 }
    }

    /// The pixel of a point in the camera's frame, if the lens can see it.
    pub fn project(&self, point: DVec3) -> Option<DVec2> {
        let point = if self.xi == 0.0 { point } else { self.seen_from_behind(point)? };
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
            Model::Ellipsoid { alpha, beta } => {
                let rho = (beta * point.truncate().length_squared() + point.z * point.z).sqrt();
                let seen = point.z * alpha.max(1.0 - alpha) > -rho * alpha.min(1.0 - alpha);
                seen.then(|| point.truncate() / (alpha * rho + (1.0 - alpha) * point.z))?
            }
        };
        Some(distorted * self.focal + self.centre)
    }

    /// From outside the sphere each line of sight meets it twice, and only the far side is in the picture.
    fn seen_from_behind(&self, point: DVec3) -> Option<DVec3> {
        let length = point.length();
        (length + self.xi * point.z > 0.0).then(|| point + DVec3::Z * (self.xi * length))
    }

    /// Where a unit ray from behind the centre leaves the sphere: NaN if it misses.
    fn onto_sphere(&self, ray: DVec3) -> DVec3 {
        let reach = self.xi * ray.z + (1.0 - self.xi * self.xi * ray.truncate().length_squared()).sqrt();
        ray * reach - DVec3::Z * self.xi
    }

    /// The unit ray through each pixel, or NaN where none lands.
    pub fn unproject_all(&self, pixels: &[[f64; 2]], rays: &mut [[f64; 3]]) {
        fill_chunks(rays, 1 << 12, |offset, rays| {
            let pixels = &pixels[offset..][..rays.len()];
            match (self.model, self.radial.divisor) {
                (Model::Ellipsoid { .. }, _) | (_, Some(_)) => rays.fill([f64::NAN; 3]),
                _ => unproject_usual(self, pixels, rays),
            }
            for (ray, &pixel) in rays.iter_mut().zip(pixels) {
                if ray[2].is_nan() {
                    *ray = self.unproject(pixel.into()).map_or([f64::NAN; 3], Into::into);
                } else if self.xi != 0.0 {
                    *ray = self.onto_sphere((*ray).into()).into();
                }
            }
        });
    }

    /// The unit ray through a pixel, if one lands there, however many steps it takes to find.
    pub fn unproject(&self, pixel: DVec2) -> Option<DVec3> {
        let distorted = (pixel - self.centre) / self.focal;
        let ray = match self.model {
            Model::Ellipsoid { alpha, beta } => off_ellipsoid(distorted, alpha, beta),
            _ => self.undo_polynomial(distorted)?,
        };
        Some(self.onto_sphere(ray)).filter(|ray| ray.is_finite())
    }

    fn undo_polynomial(&self, distorted: DVec2) -> Option<DVec3> {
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
            on_plane -= self.newton_step(on_plane, excess, p1, p2);
        }
        None
    }

    #[inline(always)]
    fn distort(&self, on_plane: DVec2, p1: f64, p2: f64) -> DVec2 {
        let (DVec2 { x, y }, r2) = (on_plane, on_plane.length_squared());
        let tangential =
            DVec2::new(2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x), p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y);
        on_plane * self.radial.gain(r2) + tangential
    }

    #[inline(always)]
    fn newton_step(&self, on_plane: DVec2, excess: DVec2, p1: f64, p2: f64) -> DVec2 {
        let (DVec2 { x, y }, r2) = (on_plane, on_plane.length_squared());
        let (gain, rate) = (self.radial.gain(r2), 2.0 * self.radial.gain_rate(r2));
        let mixed = rate * x * y + 2.0 * (p1 * x + p2 * y);
        let by_x = gain + rate * x * x + 2.0 * p1 * y + 6.0 * p2 * x;
        let by_y = gain + rate * y * y + 6.0 * p1 * y + 2.0 * p2 * x;
        // The distortion's Jacobian is symmetric, and this is Cramer's rule.
        DVec2::new(by_y * excess.x - mixed * excess.y, by_x * excess.y - mixed * excess.x)
            * (by_x * by_y - mixed * mixed).recip()
    }
}

/// The unit ray of an extended unified camera: NaN outside the circle that it fills.
fn off_ellipsoid(distorted: DVec2, alpha: f64, beta: f64) -> DVec3 {
    let r2 = beta * distorted.length_squared();
    let z = (1.0 - alpha * alpha * r2) / (alpha * (1.0 - (2.0 * alpha - 1.0) * r2).sqrt() + 1.0 - alpha);
    let ray = distorted.extend(z);
    ray / ray.length()
}

vectorised! {
    /// A fixed number of unguarded Newton steps, which has no branch. Where they do not arrive, z is NaN.
    fn unproject_usual(lens: &Lens, pixels: &[[f64; 2]], rays: &mut [[f64; 3]]) {
        // No lens with a divisor comes here, and saying so takes its branch out of the loops.
        let radial = Radial { divisor: None, ..lens.radial };
        let lens = Lens { radial, ..*lens };
        let Model::RadialTangential { p1, p2 } = lens.model else {
            for (ray, &pixel) in rays.iter_mut().zip(pixels) {
                let distorted = (DVec2::from(pixel) - lens.centre) * lens.focal.recip();
                let radius = distorted.length();
                let mut angle = radius;
                for _ in 0..USUAL_STEPS {
                    angle -= (angle * radial.gain(angle * angle) - radius) / radial.slope(angle * angle);
                }
                let excess = angle * radial.gain(angle * angle) - radius;
                let arrived = (excess.abs() < TOLERANCE) & (angle > 0.0) & (angle <= radial.limit);
                let (sin, cos) = sin_cos(angle);
                *ray = (distorted * (sin / radius)).extend(if arrived { cos } else { f64::NAN }).into();
            }
            return;
        };
        // Each step waits for the one before it, so many pixels take it together.
        const BLOCK: usize = 64;
        for (rays, pixels) in rays.chunks_mut(BLOCK).zip(pixels.chunks(BLOCK)) {
            let (mut u, mut v) = ([0.0; BLOCK], [0.0; BLOCK]);
            for (i, &pixel) in pixels.iter().enumerate() {
                [u[i], v[i]] = ((DVec2::from(pixel) - lens.centre) * lens.focal.recip()).into();
            }
            let (mut x, mut y) = (u, v);
            for _ in 0..USUAL_STEPS {
                for i in 0..BLOCK {
                    let on_plane = DVec2::new(x[i], y[i]);
                    let excess = lens.distort(on_plane, p1, p2) - DVec2::new(u[i], v[i]);
                    [x[i], y[i]] = (on_plane - lens.newton_step(on_plane, excess, p1, p2)).into();
                }
            }
            for (ray, i) in rays.iter_mut().zip(0..BLOCK) {
                let on_plane = DVec2::new(x[i], y[i]);
                let (excess, r2) = (lens.distort(on_plane, p1, p2) - DVec2::new(u[i], v[i]), on_plane.length_squared());
                let arrived = (excess.length_squared() < TOLERANCE * TOLERANCE) & (r2 <= radial.limit * radial.limit);
                *ray = (on_plane.extend(if arrived { 1.0 } else { f64::NAN }) * (r2 + 1.0).sqrt().recip()).into();
            }
        }
    }
}

/// For angles up to π, by the half angle's series. A call into the maths library would not vectorise.
#[inline(always)]
fn sin_cos(angle: f64) -> (f64, f64) {
    let (half, mut sinc, mut cos) = (0.5 * angle, 1.0, 1.0);
    for n in [20.0, 18.0, 16.0, 14.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0_f64] {
        sinc = 1.0 - half * half * (n * (n + 1.0)).recip() * sinc;
        cos = 1.0 - half * half * (n * (n - 1.0)).recip() * cos;
    }
    (angle * sinc * cos, 1.0 - 0.5 * (angle * sinc).powi(2))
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
