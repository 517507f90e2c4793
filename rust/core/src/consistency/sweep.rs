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

/// Runs the steps, which ascend by map. Memory follows the gap between partners, not the number of steps.
pub fn sweep(maps: &DepthMaps, world_from_cam: &[Pose], steps: &[Step], progress: &Progress) -> Result<Vec<Measured>> {
    // Each span decodes its last partners a second time, so spans are as long as an even load allows.
    let threads = rayon::current_num_threads();
    let spans = threads * (steps.len() / (128 * threads)).clamp(1, 8);
    let measured: Vec<Vec<Measured>> = steps
        .par_chunks(steps.len().div_ceil(spans).max(1))
        .map(|span| {
            let mut window = Window { maps, held: Vec::new(), scratch: Scratch::default() };
            let mut meter = PairMeter::default();
            span.iter()
                .map(|&step| progress.step().map(|()| window.measure(step, world_from_cam, &mut meter)))
                .collect()
        })
        .collect::<Result<_>>()?;
    Ok(measured.into_iter().flatten().collect())
}

struct Held {
    index: usize,
    map: DepthMap,
    quality: std::result::Result<Quality, String>,
}

/// The decoded maps that a span still needs.
struct Window<'a> {
    maps: &'a DepthMaps,
    held: Vec<Held>,
    scratch: Scratch,
}

impl Window<'_> {
    fn measure(&mut self, step: Step, world_from_cam: &[Pose], meter: &mut PairMeter) -> Measured {
        let a = self.load(step.map, step.map);
        let b = step.partner.map(|partner| self.load(partner, step.map));
        let (a, b) = (&self.held[a], b.map(|slot| &self.held[slot]));
        let agreement = b.filter(|b| a.quality.is_ok() && b.quality.is_ok()).map(|b| {
            let b_from_a = world_from_cam[b.index].inverse() * world_from_cam[a.index];
            let lift = Lift::into_image(self.maps.cameras[a.index], b_from_a, self.maps.cameras[b.index]);
            meter.measure(&a.map, &b.map, &lift)
        });
        Measured { quality: a.quality.clone(), agreement }
    }

    /// The slot of a map. A new one takes over the buffer of one before `oldest_needed`.
    fn load(&mut self, index: usize, oldest_needed: usize) -> usize {
        if let Some(slot) = self.held.iter().position(|held| held.index == index) {
            return slot;
        }
        let slot = self.held.iter().position(|held| held.index < oldest_needed).unwrap_or_else(|| {
            self.held.push(Held { index, map: DepthMap::default(), quality: Err(String::new()) });
            self.held.len() - 1
        });
        let held = &mut self.held[slot];
        held.index = index;
        held.quality = self.maps.read(index, &mut self.scratch, &mut held.map).map_err(|error| error.to_string());
        slot
    }
}
