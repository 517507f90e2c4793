//! A cloud in small groups, so that a camera can pass over those out of its view.

use glam::{Affine3A, DMat3, Mat3A, Vec3, Vec3A};
use rayon::prelude::*;

use crate::lanes::nearest_integer;
use crate::pinhole::Pinhole;
use crate::pose::Pose;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub position: Vec3,
    pub colour: [u8; 3],
    /// The index of the first map that saw it.
    pub first_map: u32,
}

pub struct Cloud {
    pub(super) groups: Vec<Group>,
    pub(super) voxel: f32,
}

pub(super) struct Group {
    pub points: Vec<Point>,
    /// The least of its points'.
    pub first_map: u32,
    centre: Vec3A,
    radius: f32,
}

impl Cloud {
    pub(super) fn new(groups: impl ParallelIterator<Item = Vec<Point>>, voxel: f32) -> Self {
        let bounded = |mut points: Vec<Point>| {
            points.shrink_to_fit();
            let (low, high) = points
                .iter()
                .fold((Vec3::MAX, Vec3::MIN), |(low, high), point| (low.min(point.position), high.max(point.position)));
            let first_map = points.iter().map(|point| point.first_map).min().unwrap_or(0);
            Group { points, first_map, centre: low.midpoint(high).into(), radius: low.distance(high) / 2.0 + voxel }
        };
        Self { groups: groups.map(bounded).collect(), voxel }
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.points.len()).sum()
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.groups.iter().flat_map(|group| &group.points)
    }
}

/// What a camera can see, up to a depth.
pub(super) struct Frustum {
    /// Gives `(u z, v z, z)`, where pixel (0, 0) spans 0 to 1.
    image_from_world: Affine3A,
    centre: Vec3A,
    /// The unit normals of the four sides, pointing inward.
    sides: [Vec3A; 4],
    pub size: (usize, usize),
    far: f32,
    pub focal: f32,
}

impl Frustum {
    pub fn new(camera: Pinhole, (width, height): (usize, usize), world_from_cam: Pose, far: f32) -> Self {
        let from_corner = Pinhole { cx: camera.cx + 0.5, cy: camera.cy + 0.5, ..camera };
        let linear = from_corner.matrix() * DMat3::from_quat(world_from_cam.rotation.inverse());
        let [u, v, z] = [0, 1, 2].map(|row| linear.row(row));
        Self {
            image_from_world: Affine3A {
                matrix3: Mat3A::from(linear.as_mat3()),
                translation: (linear * -world_from_cam.translation).as_vec3a(),
            },
            centre: world_from_cam.translation.as_vec3a(),
            sides: [u, v, z * width as f64 - u, z * height as f64 - v].map(|side| side.normalize().as_vec3a()),
            size: (width, height),
            far,
            focal: camera.fx as f32,
        }
    }

    pub fn may_see(&self, group: &Group) -> bool {
        self.image_from_world.transform_point3a(group.centre).z - group.radius <= self.far
            && self.sides.iter().all(|side| side.dot(group.centre - self.centre) >= -group.radius)
    }

    /// Takes up to `Landings::LEN` points.
    #[inline(always)]
    pub fn project(&self, points: &[Point], landings: &mut Landings) {
        let [x, y, z, offset] = self.image_from_world.to_cols_array_2d();
        let [mut xs, mut ys, mut zs] = [[0f32; Landings::LEN]; 3];
        for (i, point) in points.iter().enumerate() {
            [xs[i], ys[i], zs[i]] = point.position.to_array();
        }
        for i in 0..points.len().next_multiple_of(16).min(Landings::LEN) {
            let axis = |k: usize| x[k] * xs[i] + y[k] * ys[i] + z[k] * zs[i] + offset[k];
            let depth = axis(2);
            let pixel = |k: usize| nearest_integer(axis(k) / depth - 0.5) as u32;
            let (u, v) = (pixel(0), pixel(1));
            let in_view = (depth > 0.0) & (u < self.size.0 as u32) & (v < self.size.1 as u32);
            (landings.u[i], landings.v[i], landings.z[i]) = if in_view { (u, v, depth) } else { (0, 0, f32::NAN) };
        }
    }
}

/// The pixels that some points fall on, and their depths: NaN for a point out of view.
pub(super) struct Landings {
    pub u: [u32; Self::LEN],
    pub v: [u32; Self::LEN],
    pub z: [f32; Self::LEN],
}

impl Landings {
    pub const LEN: usize = 128;
    pub const EMPTY: Self = Self { u: [0; Self::LEN], v: [0; Self::LEN], z: [0.0; Self::LEN] };
}
