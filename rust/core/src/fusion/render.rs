//! Draws a cloud without a GPU: each point is a square, and edges are shaded so that shapes stand out.

use super::cloud::{Cloud, Frustum, Landings, Point};
use crate::lanes::nearest_integer;
use crate::pinhole::Pinhole;
use crate::pose::Pose;

const MAX_SPLAT_PX: f32 = 12.0;
/// How dark a pixel gets for lying behind its neighbours.
const EDGE_SHADE: f32 = 22.0;
/// Points fade into the background from this share of the view's reach on.
const FADE_FROM: f32 = 0.55;
const EMPTY: u64 = (f32::INFINITY.to_bits() as u64) << 32;

pub struct View {
    pub camera: Pinhole,
    pub size: (usize, usize),
    pub world_from_cam: Pose,
    pub far: f32,
    pub background: [u8; 3],
}

impl Cloud {
    /// Draws the points that the maps up to index `last_map` saw.
    pub fn render(&self, view: &View, last_map: u32, rgb: &mut [[u8; 3]]) {
        let frustum = Frustum::new(view.camera, view.size, view.world_from_cam, view.far);
        // Depth is in the high half and colour in the low, so that a minimum is a depth test.
        let mut nearest = vec![EMPTY; rgb.len()];
        for group in self.groups.iter().filter(|group| group.first_map <= last_map && frustum.may_see(group)) {
            splat(&group.points, last_map, &frustum, self.voxel, &mut nearest);
        }
        shade(&nearest, view, rgb);
    }
}

vectorised! {
    fn splat(points: &[Point], last_map: u32, frustum: &Frustum, voxel: f32, nearest: &mut [u64]) {
        let ((width, height), mut landings) = (frustum.size, Landings::EMPTY);
        for points in points.chunks(Landings::LEN) {
            frustum.project(points, &mut landings);
            let Landings { u, v, z } = &landings;
            for (i, point) in points.iter().enumerate().filter(|&(i, point)| point.first_map <= last_map && z[i] > 0.0) {
                let [r, g, b] = point.colour;
                let drawn = u64::from(z[i].to_bits()) << 32 | u64::from(u32::from_le_bytes([r, g, b, 0]));
                let side = nearest_integer((1.2 * voxel * frustum.focal / z[i] + 0.51).min(MAX_SPLAT_PX)) as u32;
                let span = |at: u32, end: usize| at.saturating_sub(side / 2) as usize..end.min((at + side.div_ceil(2)) as usize);
                for row in span(v[i], height) {
                    for pixel in &mut nearest[row * width..][span(u[i], width)] {
                        *pixel = drawn.min(*pixel);
                    }
                }
            }
        }
    }
}

fn shade(nearest: &[u64], view: &View, rgb: &mut [[u8; 3]]) {
    let (width, height) = view.size;
    let depth = |u: usize, v: usize| f32::from_bits((nearest[v * width + u] >> 32) as u32);
    for (v, row) in rgb.chunks_exact_mut(width).enumerate() {
        for (u, pixel) in row.iter_mut().enumerate() {
            let z = depth(u, v);
            if z >= view.far {
                *pixel = view.background;
                continue;
            }
            let across = depth(u.saturating_sub(2), v) + depth((u + 2).min(width - 1), v);
            let along = depth(u, v.saturating_sub(2)) + depth(u, (v + 2).min(height - 1));
            // On a plane, opposite neighbours cancel.
            let sunken = (2.0 - across / z).max(0.0) + (2.0 - along / z).max(0.0);
            let light = (1.0 / (1.0 + EDGE_SHADE * sunken)).max(0.3);
            let presence = ((1.0 - z / view.far) / (1.0 - FADE_FROM)).min(1.0);
            let colour = nearest[v * width + u].to_le_bytes();
            *pixel = std::array::from_fn(|i| {
                (f32::from(colour[i]) * light * presence + f32::from(view.background[i]) * (1.0 - presence)) as u8
            });
        }
    }
}
