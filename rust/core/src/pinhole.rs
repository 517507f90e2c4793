//! The pinhole camera, and depth maps lifted through it.

use glam::{DMat3, DVec3};

use crate::pose::Pose;
use crate::threads::fill_chunks;

/// Intrinsics in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pinhole {
    pub fx: f64,
    pub fy: f64,
    pub cx: f64,
    pub cy: f64,
}

impl From<[f64; 4]> for Pinhole {
    fn from([fx, fy, cx, cy]: [f64; 4]) -> Self {
        Self { fx, fy, cx, cy }
    }
}

impl Pinhole {
    /// A pixel's ray as `(x / z, y / z)`.
    #[inline(always)]
    pub fn normalise(self, u: f32, v: f32) -> (f32, f32) {
        ((u - self.cx as f32) * (1.0 / self.fx as f32), (v - self.cy as f32) * (1.0 / self.fy as f32))
    }

    /// K, which takes a point to `(u z, v z, z)`.
    pub fn matrix(self) -> DMat3 {
        DMat3::from_cols(DVec3::X * self.fx, DVec3::Y * self.fy, DVec3::new(self.cx, self.cy, 1.0))
    }
}

/// Takes a pixel and its depth to `z · linear · (u, v, 1) + offset`: a point in a frame, or in a camera's image.
#[derive(Clone, Copy, Debug)]
pub struct Lift {
    per_u: [f32; 3],
    per_v: [f32; 3],
    at_origin: [f32; 3],
    offset: [f32; 3],
}

impl Lift {
    pub fn new(linear: DMat3, offset: DVec3) -> Self {
        let [per_u, per_v, at_origin, offset] =
            [linear.x_axis, linear.y_axis, linear.z_axis, offset].map(|v| v.as_vec3().to_array());
        Self { per_u, per_v, at_origin, offset }
    }

    /// Gives `(x, y, z)` in the target frame.
    pub fn into_frame(camera: Pinhole, target_from_cam: Pose) -> Self {
        let rotation = DMat3::from_quat(target_from_cam.rotation);
        Self::new(rotation * camera.matrix().inverse(), target_from_cam.translation)
    }

    /// Gives `(u z, v z, z)` in the target camera.
    pub fn into_image(camera: Pinhole, target_from_cam: Pose, target: Pinhole) -> Self {
        let rotation = DMat3::from_quat(target_from_cam.rotation);
        let k = target.matrix();
        Self::new(k * rotation * camera.matrix().inverse(), k * target_from_cam.translation)
    }

    #[inline(always)]
    pub fn apply(&self, u: f32, v: f32, z: f32) -> [f32; 3] {
        let [a, b, c] = self.direction(u, v);
        [z * a + self.offset[0], z * b + self.offset[1], z * c + self.offset[2]]
    }

    /// What one more unit of depth adds.
    #[inline(always)]
    pub fn direction(&self, u: f32, v: f32) -> [f32; 3] {
        let axis = |i: usize| self.per_u[i] * u + (self.per_v[i] * v + self.at_origin[i]);
        [axis(0), axis(1), axis(2)]
    }
}

/// Writes each pixel's point: NaN where its depth is not a positive finite number.
pub fn backproject(depth: &[f32], width: usize, lift: &Lift, points: &mut [[f32; 3]]) {
    if width == 0 {
        return;
    }
    fill_chunks(points, (1usize << 17).next_multiple_of(width), |offset, points| {
        backproject_rows(&depth[offset..], width, offset / width, *lift, points);
    });
}

vectorised! {
    fn backproject_rows(depth: &[f32], width: usize, first_row: usize, lift: Lift, points: &mut [[f32; 3]]) {
        for (v, (depth, points)) in (first_row..).zip(depth.chunks(width).zip(points.chunks_mut(width))) {
            for (u, (&z, point)) in depth.iter().zip(points).enumerate() {
                let z = if z > 0.0 && z < f32::INFINITY { z } else { f32::NAN };
                *point = lift.apply(u as i32 as f32, v as f32, z);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_leave_the_principal_point_by_depth_over_focal_length() {
        let lift = Lift::into_frame([2.0, 4.0, 1.0, 0.0].into(), Pose::IDENTITY);
        let mut points = [[0.0; 3]; 4];
        backproject(&[8.0, 8.0, 8.0, 0.0], 2, &lift, &mut points);
        assert_eq!(points[..3], [[-4.0, 0.0, 8.0], [0.0, 0.0, 8.0], [-4.0, 2.0, 8.0]]);
        assert!(points[3].iter().all(|v| v.is_nan()));
    }
}
