//! A cloud in small groups, so that a camera can pass over those out of its view.

use glam::{Affine3A, DMat3, Mat3A, Vec3, Vec3A};
use rayon::prelude::*;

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
    centre: Vec3A,
    radius: f32,
}

impl Cloud {
    pub(super) fn new(groups: impl ParallelIterator<Item = Vec<Point>>, voxel: f32) -> Self {
        let bounded = |mut points: Vec<Point>| {
            points.shrink_to_fit();
            let (low, high) = points.iter().fold((Vec3::MAX, Vec3::MIN), |(low, high), point| {
                (low.min(point.position), high.max(point.position))
            });
            Group { points, centre: low.midpoint(high).into(), radius: low.distance(high) / 2.0 + voxel }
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
            sides: [u, v, z * width as f64 - u, z * height as f64 - v]
                .map(|side| side.normalize().as_vec3a()),
            far,
            focal: camera.fx as f32,
        }
    }

    pub fn may_see(&self, group: &Group) -> bool {
        self.image_from_world.transform_point3a(group.centre).z - group.radius <= self.far
            && self.sides.iter().all(|side| side.dot(group.centre - self.centre) >= -group.radius)
    }

    /// `(u, v, z)`. Whole parts of `u` and `v` index a pixel.
    #[inline(always)]
    pub fn project(&self, position: Vec3) -> (f32, f32, f32) {
        let scaled = self.image_from_world.transform_point3a(position.into());
        let pixel = scaled / scaled.z;
        (pixel.x, pixel.y, scaled.z)
    }
}
