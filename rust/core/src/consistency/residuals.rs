//! A pair's robust least-squares problem: what is left between its frames, and how each parameter would change that.

use glam::{DMat2, DVec2, DVec3};

use super::hypotheses::{Motion, Seen, StoredMap, bilinear, nearest_inverse_depth};
use crate::depth::Kind;
use crate::pinhole::Pinhole;
use crate::stereo::lens::Lens;

/// A shift and a turn in the second camera's frame (6); ln fx, ln fy, cx, cy and k1 (5); the log of the second
/// map's scale against the first's; and the offset of the stored values.
pub const PARAMETERS: usize = 13;
/// How much larger k1 is in the second lens of a [`Distortion`].
pub const K1_STEP: f64 = 1e-5;
/// Where a neighbouring pixel differs by more than this share, there is an edge, and no slope to follow.
const EDGE: f32 = 0.1;
/// A point lands about this share of the slope's stencil from where it should, so steep surfaces count for less.
const LANDING_NOISE: f64 = 0.25;
/// The Cauchy loss is scaled to this quantile of the errors. Level ground fits many motions, and may be half the view.
const SCALE_QUANTILE: f32 = 0.7;

/// A lens of focal length 1, and the same with [`K1_STEP`] added to k1.
pub type Distortion = [Lens; 2];
/// Derivatives by the parameters, then the residual; padded to whole vectors.
type Row = [f32; 16];

pub struct Problem<'a> {
    /// `u`, `v` and the stored depth value. A tracked point whose value is 0 may lie at any depth.
    pub points: &'a [[f32; 3]],
    pub seen: Seen<'a>,
    pub motion: Motion,
    pub distortion: Option<Distortion>,
    /// The second map's values over the first's, for equal depth.
    pub relative_scale: f64,
    /// The stored value that stands for zero.
    pub offset: f64,
    /// Errors below this are rounding.
    pub resolution: f32,
}

/// One equation of the problem.
struct Term {
    row: Row,
    /// The square of the point's error, plus the variance that its place adds.
    spread: f32,
}

/// A point of the image plane in pixels, with the derivatives of that.
struct Projection {
    pixel: DVec2,
    by_plane: DMat2,
    by_lens: [DVec2; 5],
}

/// A point of the first frame, on its way into the second.
struct Path {
    from: Projection,
    in_a: DVec3,
    in_b: DVec3,
    to: Projection,
    /// How much of the translation applies: 1, or the inverse depth where `in_a` is only a direction.
    parallax: f64,
    kind: Kind,
}

impl Problem<'_> {
    /// Writes each point's error, NaN out of view, and gives `Σ w [J r]ᵀ [J r]` under Cauchy weights.
    pub fn linearise(&self, errors: &mut [f32]) -> [Row; PARAMETERS + 1] {
        let mut terms = Vec::with_capacity(self.points.len());
        for (i, (&[u, v, value], error)) in self.points.iter().zip(&mut *errors).enumerate() {
            let (pixel, value) = (DVec2::new(u.into(), v.into()), f64::from(value));
            let measured = match self.seen {
                Seen::Depth(map) => self.against_depth(pixel, value, map, &mut terms),
                Seen::Tracks(tracks) => self.against_track(pixel, value, tracks[i].map(f64::from).into(), &mut terms),
            };
            *error = measured.unwrap_or(f32::NAN);
        }
        let mut in_view: Vec<f32> = errors.iter().copied().filter(|error| error.is_finite()).collect();
        if in_view.is_empty() {
            return Default::default();
        }
        let rank = (SCALE_QUANTILE * in_view.len() as f32) as usize;
        accumulate(&terms, *in_view.select_nth_unstable_by(rank, f32::total_cmp).1 + self.resolution)
    }

    /// The residual is in stored values, so that no scale or offset can shrink it by flattening the scene.
    fn against_depth(&self, pixel: DVec2, value: f64, map: StoredMap<'_>, terms: &mut Vec<Term>) -> Option<f32> {
        let value = value - self.offset;
        let path = self.path(pixel, map.kind, |ray| Some((ray * z_of(map.kind, value, ray), 1.0)))?;
        let [u, v] = path.to.pixel.as_vec2().to_array();
        if !(value > 0.0 && u >= 0.0 && v >= 0.0 && u < map.width as f32 - 1.0 && v < map.height as f32 - 1.0) {
            return None;
        }
        let seen = f64::from(bilinear(map.values, map.width, u, v));
        let (measure, log_gradient) = measure(map.kind, path.in_b);
        let expected = measure * self.relative_scale / seen;
        let residual = expected + self.offset / seen - 1.0;
        if let Some((slope, stencil)) = slope(map, u, v).filter(|_| residual.is_finite()) {
            let (mut row, by_log_z) = self.row(&path, log_gradient * expected, -slope / seen, residual);
            let by_log_value = if map.kind == Kind::Inverse { -by_log_z } else { by_log_z };
            (row[11], row[12]) = (expected as f32, (1.0 / seen - by_log_value / value) as f32);
            let landing = slope * (LANDING_NOISE * stencil / seen);
            terms.push(Term { row, spread: (residual * residual + landing.length_squared()) as f32 });
        }
        Some(residual.abs() as f32)
    }

    fn against_track(&self, pixel: DVec2, z: f64, track: DVec2, terms: &mut Vec<Term>) -> Option<f32> {
        let Motion { rotation, translation, cameras } = self.motion;
        let path = self.path(pixel, Kind::Z, |ray| {
            if z > 0.0 {
                return Some((ray * z, 1.0));
            }
            Some((ray, nearest_inverse_depth(rotation * ray, translation, self.unproject(cameras[1], track)?)?))
        })?;
        let residual = path.to.pixel - track;
        // A free depth takes up whatever lies along the epipolar line.
        let along = path.to.by_plane * (translation.truncate() * path.in_b.z - path.in_b.truncate() * translation.z);
        let across = along.try_normalize().filter(|_| z <= 0.0 && path.parallax > 0.0).map(DVec2::perp);
        for direction in across.map_or([Some(DVec2::X), Some(DVec2::Y)], |one| [Some(one), None]).into_iter().flatten()
        {
            let (row, _) = self.row(&path, DVec3::ZERO, direction, residual.dot(direction));
            terms.push(Term { row, spread: residual.length_squared() as f32 });
        }
        Some(residual.length() as f32)
    }

    /// `place(ray)` gives the point on a ray whose z is 1, and its parallax.
    #[inline(always)]
    fn path(&self, pixel: DVec2, kind: Kind, place: impl Fn(DVec3) -> Option<(DVec3, f64)>) -> Option<Path> {
        let Motion { rotation, translation, cameras: [a, b] } = self.motion;
        let on_plane = self.unproject(a, pixel)?;
        let (in_a, parallax) = place(on_plane.extend(1.0))?;
        let in_b = Some(rotation * in_a + translation * parallax).filter(|point| point.z > 0.0)?;
        let (from, to) = (self.project(a, on_plane)?, self.project(b, in_b.truncate() / in_b.z)?);
        Some(Path { from, in_a, in_b, to, parallax, kind })
    }

    /// The chain rule, from a residual's derivatives by the moved point and by its pixel. Also gives the derivative
    /// by the log of the point's depth.
    #[inline(always)]
    fn row(&self, path: &Path, by_point: DVec3, by_pixel: DVec2, residual: f64) -> (Row, f64) {
        let Path { in_a, in_b, .. } = *path;
        let by_plane = path.to.by_plane.transpose() * by_pixel / in_b.z;
        let by_b = by_point + by_plane.extend(-by_plane.dot(in_b.truncate()) / in_b.z);
        let by_a = self.motion.rotation.transpose() * by_b;
        let by_log_z = by_a.dot(in_a);
        // A distance along the ray is kept as the ray turns, so Z gives way.
        let kept = if path.kind == Kind::Ray { in_a * (by_log_z / in_a.length_squared()) } else { DVec3::ZERO };
        let by_start = path.from.by_plane.inverse().transpose() * (by_a - kept).truncate() * in_a.z;

        let mut row = Row::default();
        row[..3].copy_from_slice(&(by_b * path.parallax).as_vec3().to_array());
        row[3..6].copy_from_slice(&in_b.cross(by_b).as_vec3().to_array());
        for i in 0..5 {
            row[6 + i] = (by_pixel.dot(path.to.by_lens[i]) - by_start.dot(path.from.by_lens[i])) as f32;
        }
        row[PARAMETERS] = residual as f32;
        (row, by_log_z)
    }

    #[inline(always)]
    fn project(&self, Pinhole { fx, fy, cx, cy }: Pinhole, on_plane: DVec2) -> Option<Projection> {
        let (distorted, by_plane, by_k1) = match &self.distortion {
            None => (on_plane, DMat2::IDENTITY, on_plane * on_plane.length_squared()),
            Some([lens, bent]) => {
                let at = lens.project(on_plane.extend(1.0))?;
                let rate =
                    |lens: &Lens, step: DVec2| Some((lens.project((on_plane + step).extend(1.0))? - at) / K1_STEP);
                let [by_x, by_y] = DVec2::AXES.map(|axis| rate(lens, axis * K1_STEP));
                (at, DMat2::from_cols(by_x?, by_y?), rate(bent, DVec2::ZERO)?)
            }
        };
        let focal = DVec2::new(fx, fy);
        let from_centre = distorted * focal;
        Some(Projection {
            pixel: from_centre + DVec2::new(cx, cy),
            by_plane: DMat2::from_cols(by_plane.x_axis * focal, by_plane.y_axis * focal),
            by_lens: [from_centre * DVec2::X, from_centre * DVec2::Y, DVec2::X, DVec2::Y, by_k1 * focal],
        })
    }

    #[inline(always)]
    fn unproject(&self, Pinhole { fx, fy, cx, cy }: Pinhole, pixel: DVec2) -> Option<DVec2> {
        let distorted = (pixel - DVec2::new(cx, cy)) / DVec2::new(fx, fy);
        let Some([lens, _]) = &self.distortion else { return Some(distorted) };
        lens.unproject(distorted).filter(|ray| ray.z > 0.0).map(|ray| ray.truncate() / ray.z)
    }
}

#[inline(always)]
fn z_of(kind: Kind, value: f64, ray: DVec3) -> f64 {
    kind.to_z(value as f32, ray.x as f32, ray.y as f32).into()
}

/// The value that a map of this kind holds for a point, and the gradient of its logarithm.
#[inline(always)]
fn measure(kind: Kind, point: DVec3) -> (f64, DVec3) {
    match kind {
        Kind::Z => (point.z, DVec3::Z / point.z),
        Kind::Ray => (point.length(), point / point.length_squared()),
        Kind::Inverse => (1.0 / point.z, -DVec3::Z / point.z),
    }
}

/// The change of the values per pixel, and over how many pixels it was taken: enough to rise above a sensor's noise.
#[inline(always)]
fn slope(StoredMap { values, width, height, .. }: StoredMap<'_>, u: f32, v: f32) -> Option<(DVec2, f64)> {
    let (step, column, row) = ((width.max(height) / 128).max(1), (u + 0.5) as usize, (v + 0.5) as usize);
    if column < step || row < step || column + step >= width || row + step >= height {
        return None;
    }
    let centre = row * width + column;
    let rise = |stride: usize| {
        let [before, here, after] = [centre - stride, centre, centre + stride].map(|index| values[index]);
        ((before - here).abs() + (after - here).abs() < 2.0 * EDGE * here).then_some(f64::from(after - before))
    };
    Some((DVec2::new(rise(step)?, rise(step * width)?) / (2 * step) as f64, step as f64))
}

vectorised! {
    fn accumulate(terms: &[Term], scale: f32) -> [Row; PARAMETERS + 1] {
        let mut sums = [Row::default(); PARAMETERS + 1];
        for Term { row, spread } in terms {
            let weight = 1.0 / (scale * scale + spread);
            for (sum, &left) in sums.iter_mut().zip(row) {
                sum.iter_mut().zip(row).for_each(|(sum, right)| *sum += weight * left * right);
            }
        }
        sums
    }
}
