//! Poses between keys: slerp for the rotation, a straight line for the translation.

use crate::pose::{PoseRow, unit_scale};
use crate::threads::fill_chunks;

/// Queries that are searched, weighed and blended together, so that the weighing fills vector registers.
const BLOCK: usize = 64;
/// Up to this many keys are quicker to count, in vector registers, than to bisect.
const COUNTED_KEYS: usize = 24;

/// Poses at strictly increasing times.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub timestamp_ns: &'a [i64],
    pub poses: &'a [PoseRow],
    /// Keys further apart than this are not interpolated between.
    pub max_gap_ns: u64,
}

impl Keys<'_> {
    /// Writes the pose at each of `at_ns`, which may come in any order: NaN outside the keys' span.
    pub fn interpolate(self, at_ns: &[i64], out: &mut [PoseRow]) {
        if self.poses.is_empty() || out.is_empty() {
            return out.fill([f64::NAN; 7]);
        }
        fill_chunks(out, 64 * BLOCK, |offset, out| interpolate_chunk(self, &at_ns[offset..][..out.len()], out));
    }

    /// The keys that these queries can fall between: a few, if the queries are sorted. Never none.
    #[inline(always)]
    fn around(self, at_ns: &[i64]) -> Self {
        let (earliest, latest) = at_ns.iter().fold((i64::MAX, i64::MIN), |(lo, hi), &at| (lo.min(at), hi.max(at)));
        let first = self.timestamp_ns.partition_point(|&key| key <= earliest).saturating_sub(1);
        let last = self.timestamp_ns.partition_point(|&key| key < latest).clamp(first, self.poses.len() - 1);
        Self { timestamp_ns: &self.timestamp_ns[first..=last], poses: &self.poses[first..=last], ..self }
    }

    /// The last key at or before each query, or key 0 for a query before them all.
    #[inline(always)]
    fn locate(self, at_ns: &[i64]) -> [usize; BLOCK] {
        let (mut found, mut span) = ([0; BLOCK], self.poses.len());
        if span <= COUNTED_KEYS {
            for &key_ns in &self.timestamp_ns[1..] {
                found.iter_mut().zip(at_ns).for_each(|(key, &at)| *key += usize::from(key_ns <= at));
            }
            return found;
        }
        // All queries bisect in step, so that their cache misses overlap.
        while span > 1 {
            let half = span / 2;
            for (key, &at) in found.iter_mut().zip(at_ns) {
                *key = std::hint::select_unpredictable(self.timestamp_ns[*key + half] <= at, *key + half, *key);
            }
            span -= half;
        }
        found
    }
}

vectorised! {
    fn interpolate_chunk(keys: Keys<'_>, at_ns: &[i64], out: &mut [PoseRow]) {
        let keys = keys.around(at_ns);
        for (at_ns, out) in at_ns.chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
            interpolate_block(keys.around(at_ns), at_ns, out);
        }
    }
}

#[inline(always)]
fn interpolate_block(keys: Keys<'_>, at_ns: &[i64], out: &mut [PoseRow]) {
    let starts = keys.locate(at_ns);
    let (mut ends, mut elapsed_ns, mut gap_ns) = (starts, [0; BLOCK], [0; BLOCK]);
    let (mut start_scale, mut end_scale, mut dot) = ([1.0; BLOCK], [1.0; BLOCK], [1.0; BLOCK]);
    let (mut known, mut products) = ((usize::MAX, 0), (0.0, 0.0, 0.0));
    for (i, &at) in at_ns.iter().enumerate().take(BLOCK) {
        let start_ns = keys.timestamp_ns[starts[i]];
        // A query on a key takes that key alone, whatever its neighbour holds.
        ends[i] = (starts[i] + usize::from(at > start_ns)).min(keys.poses.len() - 1);
        (elapsed_ns[i], gap_ns[i]) = (at.abs_diff(start_ns), keys.timestamp_ns[ends[i]].abs_diff(start_ns));
        if known != (starts[i], ends[i]) {
            let (start, end) = (&keys.poses[starts[i]], &keys.poses[ends[i]]);
            known = (starts[i], ends[i]);
            products = (quaternion_dot(start, start), quaternion_dot(end, end), quaternion_dot(start, end));
        }
        (start_scale[i], end_scale[i], dot[i]) = products;
    }
    let (mut along, mut remaining) = ([0.0; BLOCK], [0.0; BLOCK]);
    for i in 0..BLOCK {
        let is_between = (elapsed_ns[i] <= gap_ns[i]) & (gap_ns[i] <= keys.max_gap_ns);
        along[i] = if is_between { elapsed_ns[i] as f64 / gap_ns[i].max(1) as f64 } else { f64::NAN };
        remaining[i] = 1.0 - along[i];
    }
    let mut cosine = [1.0; BLOCK];
    for i in 0..BLOCK {
        start_scale[i] = unit_scale(start_scale[i]);
        // q and -q are one rotation: flip so that the path takes the short way round.
        end_scale[i] = unit_scale(end_scale[i]).copysign(dot[i]);
        cosine[i] = dot[i] * start_scale[i] * end_scale[i];
    }
    let start_weight = slerp_weights(&remaining, &cosine);
    let end_weight = slerp_weights(&along, &cosine);
    for (i, pose) in out.iter_mut().enumerate() {
        let (start, end) = (&keys.poses[starts[i]], &keys.poses[ends[i]]);
        let (a, b) = (start_weight[i] * start_scale[i], end_weight[i] * end_scale[i]);
        for axis in 0..3 {
            pose[axis] = start[axis] + along[i] * (end[axis] - start[axis]);
        }
        for axis in 3..7 {
            pose[axis] = a * start[axis] + b * end[axis];
        }
    }
}

#[inline(always)]
fn quaternion_dot(a: &PoseRow, b: &PoseRow) -> f64 {
    (a[3] * b[3] + a[4] * b[4]) + (a[5] * b[5] + a[6] * b[6])
}

/// `sin(t θ) / sin θ` from `cos θ`, by its power series in `cos θ − 1`.
///
/// It needs no trigonometry and no special case at θ = 0. Each term is at most `(1 − cos θ) / 2` of the one
/// before, so neighbouring keys reach full precision in three or four.
#[inline(always)]
fn slerp_weights(t: &[f64; BLOCK], cosine: &[f64; BLOCK]) -> [f64; BLOCK] {
    let (mut term, mut sum) = (*t, *t);
    for n in (1..60).map(f64::from) {
        let divisor = (n * (2.0 * n + 1.0)).recip();
        let mut matters = false;
        for i in 0..BLOCK {
            term[i] *= (t[i] * t[i] - n * n) * divisor * (cosine[i] - 1.0);
            let next = sum[i] + term[i];
            matters |= (next - sum[i]).abs() > 0.0;
            sum[i] = next;
        }
        if !matters {
            break;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turned_about_z(x: f64, angle: f64) -> PoseRow {
        [x, 0.0, 0.0, 0.0, 0.0, (angle / 2.0).sin(), (angle / 2.0).cos()]
    }

    #[test]
    fn the_turn_is_even_up_to_half_a_revolution() {
        for angle in [0.0, 1e-9, 0.01, 1.0, 3.1] {
            let poses = [turned_about_z(0.0, 0.0), turned_about_z(8.0, angle)];
            let mut out = [[0.0; 7]];
            Keys { timestamp_ns: &[0, 4], poses: &poses, max_gap_ns: 4 }.interpolate(&[1], &mut out);
            assert!(out[0].iter().zip(turned_about_z(2.0, angle / 4.0)).all(|(a, b)| (a - b).abs() < 1e-14));
        }
    }

    #[test]
    fn nothing_is_made_up_outside_the_keys_or_across_a_gap() {
        let keys = Keys { timestamp_ns: &[0, 2, 9], poses: &[turned_about_z(0.0, 0.0); 3], max_gap_ns: 5 };
        let mut out = [[0.0; 7]; 6];
        keys.interpolate(&[-1, 0, 1, 5, 9, 10], &mut out);
        assert_eq!(out.map(|pose| pose.iter().all(|v| v.is_nan())), [true, false, false, true, false, true]);
    }
}
