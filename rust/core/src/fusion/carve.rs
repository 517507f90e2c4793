//! Drops the points that frames see through, which is how a moving object's trail shows.

use std::sync::Mutex;

use rayon::prelude::*;

use super::cloud::{Cloud, Frustum, Landings, Point};
use crate::Result;
use crate::depth::{DepthMap, DepthMaps, Scratch};
use crate::pose::Pose;
use crate::threads::Progress;

/// Beside a voxel's length, depth may be off by this share of itself.
const DEPTH_TOLERANCE: f32 = 0.02;
/// A frame sees through a point only if it does so for half a voxel around it, within these many pixels.
const CLEARANCE_PX: (f32, f32) = (1.0, 8.0);
/// A point stays if more than this many frames see it for each that sees through it.
const SEEN_PER_THROUGH: u32 = 6;

#[derive(Clone, Copy, Default)]
struct Votes {
    seen: u16,
    through: u16,
}

impl Votes {
    /// One frame with a bad pose sees through much that is there, so alone it drops only what was hardly seen.
    fn is_ghost(self) -> bool {
        match self.through {
            0 => false,
            1 => self.seen <= 2,
            through => u32::from(self.seen) <= SEEN_PER_THROUGH * u32::from(through),
        }
    }
}

impl Cloud {
    /// Asks the maps with the indices `witnesses`. One that cannot be read has no say.
    pub fn drop_ghosts(
        &mut self,
        maps: &DepthMaps,
        world_from_cam: &[Pose],
        witnesses: &[usize],
        far: f32,
        progress: &Progress,
    ) -> Result<()> {
        let tallies: Vec<_> =
            self.groups.iter().map(|group| Mutex::new(vec![Votes::default(); group.points.len()])).collect();
        let buffers = <(Scratch, DepthMap)>::default;
        witnesses.par_iter().try_for_each_init(buffers, |(scratch, map), &index| {
            if maps.read(index, scratch, map).is_ok() {
                let frustum = Frustum::new(maps.cameras[index], maps.size, world_from_cam[index], far);
                for (group, tally) in self.groups.iter().zip(&tallies).filter(|(group, _)| frustum.may_see(group)) {
                    vote(&group.points, map, &frustum, self.voxel, &mut tally.lock().expect("voting never panics"));
                }
            }
            progress.step()
        })?;
        self.groups.par_iter_mut().zip(tallies).for_each(|(group, tally)| {
            let mut votes = tally.into_inner().expect("voting never panics").into_iter();
            group.points.retain(|_| !votes.next().is_some_and(Votes::is_ghost));
        });
        Ok(())
    }
}

vectorised! {
    /// Each stage has a loop of its own, so that arithmetic vectorises and cache misses overlap.
    fn vote(points: &[Point], map: &DepthMap, frustum: &Frustum, voxel: f32, tally: &mut [Votes]) {
        let (mut landings, mut behind) = (Landings::EMPTY, [0f32; Landings::LEN]);
        for (points, tally) in points.chunks(Landings::LEN).zip(tally.chunks_mut(Landings::LEN)) {
            frustum.project(points, &mut landings);
            let Landings { u, v, z } = &landings;
            for i in 0..points.len() {
                behind[i] = map.z[v[i] as usize * map.width + u[i] as usize] - z[i];
            }
            let margin = |i: usize| voxel + DEPTH_TOLERANCE * z[i];
            for (i, votes) in tally.iter_mut().enumerate() {
                votes.seen = votes.seen.saturating_add(u16::from(behind[i].abs() <= margin(i)));
            }
            for (i, votes) in tally.iter_mut().enumerate().filter(|&(i, _)| behind[i] > margin(i)) {
                let radius = (0.5 * voxel * frustum.focal / z[i]).clamp(CLEARANCE_PX.0, CLEARANCE_PX.1).ceil();
                let clear = is_clear(map, u[i] as usize, v[i] as usize, radius as usize, z[i] + margin(i));
                votes.through = votes.through.saturating_add(u16::from(clear));
            }
        }
    }
}

/// Whether all depth around a pixel lies beyond `z`. A pixel without depth may be sky, but also a dark surface.
#[inline(always)]
fn is_clear(map: &DepthMap, u: usize, v: usize, radius: usize, z: f32) -> bool {
    let fits = |at: usize, side: usize| at >= radius && at + radius < side;
    fits(u, map.width)
        && fits(v, map.height)
        && (v - radius..=v + radius).rev().all(|row| {
            map.z[row * map.width + u - radius..][..=2 * radius].iter().fold(true, |all, &seen| all & (seen > z))
        })
}
