//! Pairs of unit rays against the motion between their two cameras.

use glam::{DMat3, DQuat, DVec2, DVec3};

use crate::pose::Pose;

/// The starts of a free fit are tried on this many rays.
const TRIAL_RAYS: usize = 64;

/// The angle from each `b` ray to the part of its epipolar curve that lies in front of both cameras.
///
/// The whole curve would not do: a motion and its reverse have nearly the same ones. With no baseline the
/// part is a point.
pub fn epipolar_errors(rays: &[[DVec3; 2]], b_from_a: Pose) -> impl Iterator<Item = f64> {
    let (rotation, heading) = (DMat3::from_quat(b_from_a.rotation), b_from_a.translation.normalize_or_zero());
    rays.iter().map(move |&[a, b]| {
        let at_infinity = rotation * a;
        match at_infinity.cross(heading).try_normalize() {
            Some(normal) if b.dot(normal.cross(at_infinity)) > 0.0 => b.dot(normal).abs(),
            _ => b.distance(at_infinity),
        }
    })
}

/// The motion that fits most rays best.
///
/// Its translation has a length of 1, and `rays` is not empty. A step sideways looks much like a turn, so the fit
/// starts from several headings, and from `guess`.
pub fn fit_motion(rays: &[[DVec3; 2]], guess: Option<Pose>) -> Pose {
    let few: Vec<_> = rays.iter().copied().step_by(rays.len().div_ceil(TRIAL_RAYS)).collect();
    let rotation = fit_turn(&few);
    let headings = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1], [1, -1, 1], [-1, 1, 1], [-1, -1, 1]];
    let trials = headings.map(|heading| refine(&few, Pose { rotation, translation: heading.map(f64::from).into() }));
    // The points of one wall fit two motions alike, so the best that heads over 45° another way is refined too.
    let best_two = |motions: Vec<Pose>| {
        let mut both_ways: Vec<_> = motions
            .into_iter()
            .flat_map(|motion| [motion, Pose { translation: -motion.translation, ..motion }])
            .collect();
        both_ways.sort_by_cached_key(|&motion| median(epipolar_errors(rays, motion).collect()).to_bits());
        let best = both_ways[0];
        [best]
            .into_iter()
            .chain(both_ways.into_iter().find(|other| other.translation.dot(best.translation).abs() < 0.7))
    };
    best_two(best_two(trials.into()).chain(guess).map(|start| refine(rays, start)).collect())
        .next()
        .expect("a best one")
}

/// The turn that alone takes most `a` rays nearest to their `b` rays.
fn fit_turn(rays: &[[DVec3; 2]]) -> DQuat {
    // A roll can be of any size, which steps from no turn would not find.
    let centres = [0, 1].map(|side| rays.iter().map(|pair| pair[side].truncate()).sum::<DVec2>() / rays.len() as f64);
    let roll: DVec2 = rays
        .iter()
        .map(|[a, b]| (b.truncate() - centres[1]).rotate((a.truncate() - centres[0]) * DVec2::new(1.0, -1.0)))
        .sum();
    let mut rotation = DQuat::from_rotation_z(roll.to_angle());
    for _ in 0..5 {
        let misses: Vec<_> = rays.iter().map(|&[a, b]| (rotation * a, rotation * a - b)).collect();
        let rows = |&(turned, miss): &(DVec3, DVec3)| {
            DVec3::AXES.map(|axis| (turned.cross(axis).to_array(), miss.dot(axis), miss.length()))
        };
        rotation = DQuat::from_scaled_axis(robust_step(misses.iter().flat_map(rows).collect()).into()) * rotation;
    }
    rotation
}

/// Gauss-Newton on Sampson's distance, over the turn and the heading.
fn refine(rays: &[[DVec3; 2]], start: Pose) -> Pose {
    let (mut rotation, mut heading) = (start.rotation, start.translation.normalize_or(DVec3::Z));
    for _ in 0..10 {
        let (matrix, (left, up)) = (DMat3::from_quat(rotation), heading.any_orthonormal_pair());
        let row = |&[a, b]: &[DVec3; 2]| {
            let a = matrix * a;
            let (normal_a, normal_b) = (heading.cross(a), b.cross(heading));
            let spread = normal_a.length_squared() + normal_b.length_squared() + 1e-6;
            let (scale, volume) = (spread.sqrt().recip(), b.dot(normal_a));
            let by_turn = a.cross(normal_b) * scale;
            let by_heading = (a.cross(b) + (a * a.dot(heading) + b * b.dot(heading)) * (volume / spread)) * scale;
            let slopes = [by_turn.x, by_turn.y, by_turn.z, by_heading.dot(left), by_heading.dot(up)];
            (slopes, volume * scale, volume.abs() * scale)
        };
        let [x, y, z, to_left, to_up] = robust_step(rays.iter().map(row).collect());
        rotation = DQuat::from_scaled_axis(DVec3::new(x, y, z)) * rotation;
        heading = (heading + to_left * left + to_up * up).normalize();
    }
    Pose { rotation, translation: heading }
}

/// The least-squares step for rows of slopes, residual and miss. A miss far above the median counts for little.
fn robust_step<const N: usize>(rows: Vec<([f64; N], f64, f64)>) -> [f64; N] {
    let per_usual = (3.0 * median(rows.iter().map(|row| row.2).collect()) + 1e-9).recip();
    let (mut normal, mut step) = ([[0.0; N]; N], [0.0; N]);
    for (slopes, residual, miss) in rows {
        let weight = (1.0 + (miss * per_usual).powi(2)).powi(-2);
        for i in 0..N {
            step[i] -= weight * slopes[i] * residual;
            (0..N).for_each(|j| normal[i][j] += weight * slopes[i] * slopes[j]);
        }
    }
    // Gauss-Jordan. The matrix is positive definite once the heading of a pure turn is held.
    (0..N).for_each(|i| normal[i][i] += 1e-9);
    for i in 0..N {
        let (pivot, pivot_step) = (normal[i], step[i]);
        for row in (0..N).filter(|&row| row != i) {
            let factor = normal[row][i] / pivot[i];
            normal[row].iter_mut().zip(pivot).for_each(|(value, pivot)| *value -= factor * pivot);
            step[row] -= factor * pivot_step;
        }
    }
    std::array::from_fn(|i| step[i] / normal[i][i])
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
