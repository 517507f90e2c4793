//! Pyramidal Lucas-Kanade tracking, in which each window has its own gain and offset.

use glam::{Mat2, Vec2};

use super::plane::{Plane, Pyramid, rescaled};

/// A window's side. A row is one vector register, or two.
const SIDE: usize = 16;
const AREA: f32 = (SIDE * SIDE) as f32;
const MAX_STEPS: usize = 12;
const MAX_ROUND_TRIP_PX: f32 = 0.5;
/// Unrelated windows of noise correlate less than this, wherever the search ends.
const LEAST_CORRELATION: f32 = 0.7;
/// Of the gradients' lesser eigenvalue to the greater. A window on a bare edge slides along it.
const LEAST_ROUNDNESS: f32 = 0.02;

type Row = [f32; SIDE];
type Window = [Row; SIDE];

/// Where each point of `a` lies in `b`: NaN unless tracking it back returns it to where it began.
///
/// The search starts at `guesses`. A point that is lost tries again with the shift of the nearest that was not.
pub fn follow(a: &Pyramid, b: &Pyramid, points: &[[f32; 2]], guesses: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let levels = a.levels.len().min(b.levels.len());
    let starts = || points.iter().copied().map(Vec2::from);
    let first: Vec<_> =
        starts().zip(guesses).map(|(start, &guess)| there_and_back(a, b, levels, start, guess.into())).collect();
    let found: Vec<_> = starts().zip(&first).filter_map(|(start, &end)| Some((start, end?))).collect();
    let again = |start: Vec2| {
        let distance = |track: &&(Vec2, Vec2)| track.0.distance_squared(start).to_bits();
        let (near, near_end) = found.iter().min_by_key(distance)?;
        there_and_back(a, b, levels.min(2), start, start + near_end - near)
    };
    starts().zip(&first).map(|(start, end)| end.or_else(|| again(start)).unwrap_or(Vec2::NAN).into()).collect()
}

fn there_and_back(a: &Pyramid, b: &Pyramid, levels: usize, start: Vec2, guess: Vec2) -> Option<Vec2> {
    let (a, b) = (&a.levels[..levels], &b.levels[..levels]);
    let end = descend(a, b, start, guess - start)?;
    let back = descend(b, a, end, start - guess)?;
    (back.distance(start) < MAX_ROUND_TRIP_PX).then_some(end)
}

vectorised! {
    fn descend(a: &[Plane], b: &[Plane], start: Vec2, mut shift: Vec2) -> Option<Vec2> {
        if !a[0].contains(start.into(), 0.0) || !shift.is_finite() {
            return None;
        }
        for level in (1..a.len()).rev() {
            let scale = (1 << level) as f32;
            let from = Vec2::from(rescaled(start.into(), 1.0 / scale));
            if let Some(template) = Template::new(&a[level], from)
                && let Some((to, _)) = template.find(&b[level], from + shift / scale, 0.1)
            {
                shift = (to - from) * scale;
            }
        }
        let (end, correlation) = Template::new(&a[0], start)?.find(&b[0], start + shift, 0.01)?;
        (correlation > LEAST_CORRELATION && b[0].contains(end.into(), SIDE as f32 / 4.0)).then_some(end)
    }
}

/// A window and its gradients, each with a mean of 0.
struct Template {
    values: Window,
    slopes: [Window; 2],
    norm: f32,
    /// The gradients' products with the values.
    overlap: Vec2,
    inverse_moments: Mat2,
}

impl Template {
    #[inline(always)]
    fn new(plane: &Plane, at: Vec2) -> Option<Self> {
        let values = centred(window(plane, at));
        let (gx, gy) = (slope(plane, at, Vec2::X), slope(plane, at, Vec2::Y));
        let (xx, xy, yy) = (dot(&gx, &gx), dot(&gx, &gy), dot(&gy, &gy));
        let moments = Mat2::from_cols_array(&[xx, xy, xy, yy]);
        if moments.determinant() <= LEAST_ROUNDNESS * (xx + yy).powi(2) + 1e-3 {
            return None;
        }
        let (norm, overlap) = (dot(&values, &values).sqrt(), Vec2::new(dot(&gx, &values), dot(&gy, &values)));
        Some(Self { values, slopes: [gx, gy], norm, overlap, inverse_moments: moments.inverse() })
    }

    /// Gauss-Newton steps until one is shorter than `settled`. Gives the place and the correlation there.
    #[inline(always)]
    fn find(&self, plane: &Plane, mut at: Vec2, settled: f32) -> Option<(Vec2, f32)> {
        let (mut previous, mut correlation) = (Vec2::ZERO, 0.0);
        for _ in 0..MAX_STEPS {
            if !plane.contains(at.into(), -1.0) {
                return None;
            }
            let seen = centred(window(plane, at));
            let gain = self.norm / dot(&seen, &seen).sqrt();
            let pull = Vec2::new(dot(&self.slopes[0], &seen), dot(&self.slopes[1], &seen));
            let mut step = self.inverse_moments * (self.overlap - gain * pull);
            // On sharp texture the gradients are too small, so the steps overshoot and swing.
            if step.dot(previous) < 0.0 {
                step /= 2.0;
            }
            (at, previous) = (at + step, step);
            correlation = gain * dot(&self.values, &seen) / self.norm.powi(2);
            if step.length_squared() < settled * settled {
                break;
            }
        }
        at.is_finite().then_some((at, correlation))
    }
}

#[inline(always)]
fn window(plane: &Plane, centre: Vec2) -> Window {
    let corner = centre - (SIDE - 1) as f32 / 2.0;
    let (x, y) = (corner.x.floor(), corner.y.floor());
    let (right, down) = (corner.x - x, corner.y - y);
    let (mut window, mut above) = ([[0.0; SIDE]; SIDE], [0.0; SIDE]);
    for dy in 0..=SIDE {
        let run = plane.run(x as isize, y as isize + dy as isize, SIDE + 1);
        let mut row = [0.0; SIDE];
        for i in 0..SIDE {
            row[i] = run[i] + right * (run[i + 1] - run[i]);
        }
        for i in 0..SIDE {
            window[dy.saturating_sub(1)][i] = above[i] + down * (row[i] - above[i]);
        }
        above = row;
    }
    window
}

#[inline(always)]
fn slope(plane: &Plane, at: Vec2, along: Vec2) -> Window {
    let (mut ahead, behind) = (window(plane, at + along / 2.0), window(plane, at - along / 2.0));
    ahead.as_flattened_mut().iter_mut().zip(behind.as_flattened()).for_each(|(ahead, behind)| *ahead -= behind);
    centred(ahead)
}

#[inline(always)]
fn centred(mut window: Window) -> Window {
    let mean = dot(&window, &[[1.0; SIDE]; SIDE]) / AREA;
    window.as_flattened_mut().iter_mut().for_each(|value| *value -= mean);
    window
}

#[inline(always)]
fn dot(a: &Window, b: &Window) -> f32 {
    crate::lanes::dot(a.as_flattened(), b.as_flattened())
}
