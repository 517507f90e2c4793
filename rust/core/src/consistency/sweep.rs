//! The pass over a whole dataset: each map is decoded, surveyed and compared with its partner.

use rayon::prelude::*;

use super::{Agreement, PairMeter};
use crate::Result;
use crate::depth::{DepthMap, DepthMaps, Quality, Scratch};
use crate::pinhole::Lift;
use crate::pose::Pose;
use crate::threads::Progress;

/// A map to survey, and the later one to compare it with.
#[derive(Clone, Copy)]
pub struct Step {
    pub map: usize,
    pub partner: Option<usize>,
}

pub struct Measured {
    /// Or why the map could not be read.
    pub quality: std::result::Result<Quality, String>,
    pub agreement: Option<Agreement>,
}

/// Runs the steps, which ascend by map. Each thread holds two maps, however many there are.
pub fn sweep(maps: &DepthMaps, world_from_cam: &[Pose], steps: &[Step], progress: &Progress) -> Result<Vec<Measured>> {
    // Each span decodes its last partners a second time, so spans are as long as an even load allows.
    let threads = rayon::current_num_threads();
    let spans = threads * (steps.len() / (128 * threads)).clamp(1, 8);
    let measured: Vec<Vec<Measured>> = steps
        .par_chunks(steps.len().div_ceil(spans).max(1))
        .map(|span| sweep_span(maps, world_from_cam, span, progress))
        .collect::<Result<_>>()?;
    Ok(measured.into_iter().flatten().collect())
}

/// Goes from partner to partner, so that a map serves both of its pairs while it is still in the cache.
fn sweep_span(maps: &DepthMaps, world_from_cam: &[Pose], span: &[Step], progress: &Progress) -> Result<Vec<Measured>> {
    let (mut scratch, mut meter) = (Scratch::default(), PairMeter::default());
    let mut read = |index, map: &mut DepthMap| maps.read(index, &mut scratch, map).map_err(|error| error.to_string());
    let (mut a, mut b) = (DepthMap::default(), DepthMap::default());
    let mut measured: Vec<Option<Measured>> = span.iter().map(|_| None).collect();
    for first in 0..span.len() {
        let mut next = measured[first].is_none().then(|| (first, read(span[first].map, &mut a)));
        while let Some((slot, quality)) = next.take() {
            progress.step()?;
            let (Step { map, partner }, mut agreement) = (span[slot], None);
            if let Some(partner) = partner {
                let partner_quality = read(partner, &mut b);
                if quality.is_ok() && partner_quality.is_ok() {
                    let b_from_a = world_from_cam[partner].inverse() * world_from_cam[map];
                    let lift = Lift::into_image(maps.cameras[map], b_from_a, maps.cameras[partner]);
                    agreement = Some(meter.measure(&a, &b, &lift));
                }
                let later = span.binary_search_by_key(&partner, |step| step.map).ok();
                next = later.filter(|&later| measured[later].is_none()).map(|later| (later, partner_quality));
                std::mem::swap(&mut a, &mut b);
            }
            measured[slot] = Some(Measured { quality, agreement });
        }
    }
    Ok(measured.into_iter().flatten().collect())
}
