//! The pass that bins a dataset's maps, on all cores.

use std::ops::Range;
use std::sync::Mutex;

use glam::{IVec3, UVec4, Vec4};
use rayon::prelude::*;

use super::cloud::{Cloud, Point};
use super::grid::{Cell, Grid, Key, voxel_of};
use super::sample::{Picture, Rows, Sensor, bin};
use crate::depth::{DepthMap, DepthMaps, Scratch};
use crate::pose::Pose;
use crate::threads::Progress;
use crate::{Error, Result};

/// Neighbouring maps see the same voxels, so a thread bins this many into a small grid of its own.
const SPAN: usize = 16;
/// That grid is emptied early past this load, so that many threads do not multiply a large scene's memory.
const SPAN_VOXELS: usize = 1 << 21;
/// A cloud's points are grouped in cubes with 2 to this power voxels along each side.
const GROUP_SHIFT: i32 = 4;
/// The colour of a point that no picture showed.
const UNCOLOURED: [u8; 3] = [176, 176, 176];
const UNPOISONED: &str = "nothing panics under this lock";

/// A map's index, and why it could not be read.
pub type Unreadable = (usize, String);

pub struct Volume {
    /// Its sums are integers, so the order in which threads add to it changes nothing.
    grid: Grid<u32>,
    voxel: f64,
    far: f32,
    max_voxels: usize,
    idle: Mutex<Vec<Worker>>,
}

#[derive(Default)]
struct Worker {
    scratch: Scratch,
    map: DepthMap,
    rows: Rows,
    grid: Grid<f32>,
}

impl Volume {
    pub fn new(voxel: f64, far: f32, max_voxels: usize) -> Self {
        Self { grid: Grid::default(), voxel, far, max_voxels, idle: Mutex::default() }
    }

    /// Bins the maps from `first` on, one for each of `pictures`. Fails past the limit or the memory, or if cancelled.
    pub fn add(
        &mut self,
        maps: &DepthMaps,
        world_from_cam: &[Pose],
        first: usize,
        pictures: &[Option<Picture>],
        progress: &Progress,
    ) -> Result<Vec<Unreadable>> {
        let (shared, limit) = (Mutex::new(&mut self.grid), self.max_voxels);
        let within_limit =
            |load: usize| (load <= limit).then_some(()).ok_or_else(|| Error::Unsupported("too many voxels".into()));
        let add_span = |span: Range<usize>| {
            let mut worker = self.idle.lock().expect(UNPOISONED).pop().unwrap_or_default();
            let Worker { scratch, map, rows, grid } = &mut worker;
            let mut unreadable = Vec::new();
            for index in span.clone() {
                let sensor = Sensor::new(index, maps.cameras[index], world_from_cam[index], self.voxel, self.far);
                match maps.read(index, scratch, map) {
                    Ok(_) => bin(map, pictures[index - first], &sensor, rows, grid, limit)?,
                    Err(error) => unreadable.push((index, error.to_string())),
                }
                if index + 1 == span.end || grid.load() > SPAN_VOXELS.min(limit) {
                    let mut shared = shared.lock().expect(UNPOISONED);
                    within_limit(shared.load().max(grid.load()))?;
                    shared.absorb(grid, add_quantised)?;
                    within_limit(shared.load())?;
                    grid.clear();
                }
                progress.step()?;
            }
            self.idle.lock().expect(UNPOISONED).push(worker);
            Ok(unreadable)
        };
        let end = first + pictures.len();
        let spans = (first..end).into_par_iter().step_by(SPAN).with_max_len(1);
        Ok(spans.map(|start| add_span(start..end.min(start + SPAN))).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Empties the volume into a cloud, with a point at the mean of each voxel's samples.
    pub fn take_cloud(&mut self) -> Cloud {
        self.idle = Mutex::default();
        let grid = std::mem::take(&mut self.grid);
        let group = |&block: &Key| (voxel_of(block) >> GROUP_SHIFT).to_array();
        let mut blocks: Vec<_> = grid.blocks().collect();
        blocks.par_sort_unstable_by_key(|block| (group(block), *block));
        let groups = blocks.par_chunk_by(|a, b| group(a) == group(b)).map(|blocks| {
            let voxels = blocks.iter().flat_map(|&block| grid.voxels_of(block));
            voxels.map(|(voxel, cell)| self.mean(voxel, cell)).collect::<Vec<_>>()
        });
        Cloud::new(groups, self.voxel as f32)
    }

    fn mean(&self, voxel: IVec3, cell: &Cell<u32>) -> Point {
        let [place, colour] = [&cell.sums[..4], &cell.sums[4..]].map(|sums| UVec4::from_slice(sums).as_dvec4());
        let within = (place.truncate() / place.w + 0.5) / 256.0;
        let mean_colour = (colour.truncate() / colour.w + 0.5).to_array().map(|channel| channel as u8);
        Point {
            position: ((voxel.as_dvec3() + within) * self.voxel).as_vec3(),
            colour: if colour.w > 0.0 { mean_colour } else { UNCOLOURED },
            first_map: cell.first_map,
        }
    }
}

/// Adds a span's means as eight bits each, with a weight of eight bits: room for a million maps in one voxel.
fn add_quantised(total: &mut Cell<u32>, span: &Cell<f32>) {
    for (half, (scale, rounding)) in [(256.0, 0.0), (1.0, 0.5)].into_iter().enumerate() {
        let sums = Vec4::from_slice(&span.sums[4 * half..]);
        if sums.w > 0.0 {
            let means = (sums * (scale / sums.w) + rounding).min(Vec4::splat(255.0)).as_uvec4().with_w(1);
            let total = &mut total.sums[4 * half..];
            let weight = (sums.w as u32).clamp(1, 255);
            UVec4::from_slice(total).saturating_add(means * weight).write_to_slice(total);
        }
    }
    total.first_map = total.first_map.min(span.first_map);
}
