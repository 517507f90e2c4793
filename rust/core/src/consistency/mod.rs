//! Whether depth maps agree once poses have moved one into another.

mod hypotheses;
mod pair;
mod residuals;
mod sweep;

pub use hypotheses::{Motion, Pair, Seen, StoredMap};
pub use pair::{Agreement, PairMeter};
pub use residuals::{K1_STEP, PARAMETERS, Problem};
pub use sweep::{Measured, Step, sweep};

use crate::pinhole::Lift;

/// A pixel of one map as another camera sees it.
#[derive(Clone, Copy)]
struct Landing {
    u: f32,
    v: f32,
    z: f32,
}

impl Landing {
    #[inline(always)]
    fn of(lift: &Lift, u: f32, v: f32, z: f32) -> Self {
        let [uz, vz, z] = lift.apply(u, v, z);
        let per_z = 1.0 / z;
        Self { u: uz * per_z, v: vz * per_z, z }
    }

    /// The relative error against the depth that the other camera saw there.
    #[inline(always)]
    fn error(moved_z: f32, seen_z: f32) -> f32 {
        (moved_z - seen_z).abs() / seen_z
    }
}
