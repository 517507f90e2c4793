//! Rigid transforms.

use std::ops::Mul;

use glam::{DMat3, DQuat, DVec3};

/// A pose as it is stored: `tx ty tz qx qy qz qw`.
pub type PoseRow = [f64; 7];
/// A row-major 4×4 matrix.
pub type Matrix = [[f64; 4]; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub translation: DVec3,
    pub rotation: DQuat,
}

impl Pose {
    pub const IDENTITY: Self = Self { translation: DVec3::ZERO, rotation: DQuat::IDENTITY };

    /// Normalises the quaternion, which files hold rounded. A zero one becomes NaN.
    #[inline(always)]
    pub fn from_row(&[tx, ty, tz, qx, qy, qz, qw]: &PoseRow) -> Self {
        let rotation = DQuat::from_xyzw(qx, qy, qz, qw);
        Self { translation: DVec3::new(tx, ty, tz), rotation: rotation * unit_scale(rotation.length_squared()) }
    }

    #[inline(always)]
    pub fn to_row(self) -> PoseRow {
        let (t, q) = (self.translation, self.rotation);
        [t.x, t.y, t.z, q.x, q.y, q.z, q.w]
    }

    /// The pose of a matrix that is rigid but for rounding, with `qw >= 0`.
    pub fn from_matrix(matrix: &Matrix) -> Self {
        let (rounded, translation) = split(matrix);
        // A Newton step to the nearest rotation spreads the rounding evenly over the axes.
        let nearest = (rounded * 3.0 - rounded * rounded.transpose() * rounded) * 0.5;
        let rotation = DQuat::from_mat3(&nearest).normalize();
        Self { translation, rotation: if rotation.w < 0.0 { -rotation } else { rotation } }
    }

    #[inline(always)]
    pub fn to_matrix(self) -> Matrix {
        let r = DMat3::from_quat(self.rotation);
        let row = |i: usize| [r.x_axis[i], r.y_axis[i], r.z_axis[i], self.translation[i]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    #[inline(always)]
    pub fn inverse(self) -> Self {
        let rotation = self.rotation.conjugate();
        Self { translation: -(rotation * self.translation), rotation }
    }

    /// The rotation's angle, from 0 to π. `atan2` stays exact near 0, where `acos` does not.
    #[inline(always)]
    pub fn angle_rad(self) -> f64 {
        2.0 * self.rotation.xyz().length().atan2(self.rotation.w.abs())
    }
}

fn split(matrix: &Matrix) -> (DMat3, DVec3) {
    let column = |c: usize| DVec3::new(matrix[0][c], matrix[1][c], matrix[2][c]);
    (DMat3::from_cols(column(0), column(1), column(2)), column(3))
}

/// How far a matrix is from rigid: the largest error in `RᵀR = I`, `det R = 1` and the last row. NaN if an
/// entry is not finite.
pub fn rigidity_error(matrix: &Matrix) -> f64 {
    if !matrix.as_flattened().iter().all(|entry| entry.is_finite()) {
        return f64::NAN;
    }
    let (r, _) = split(matrix);
    let [a, b, c, d] = matrix[3];
    let skew = (r.transpose() * r - DMat3::IDENTITY).to_cols_array();
    skew.into_iter().chain([r.determinant() - 1.0, a, b, c, d - 1.0]).fold(0.0, |worst, e| e.abs().max(worst))
}

/// The distance travelled, stepping over lost (NaN) poses.
pub fn path_length(poses: &[PoseRow]) -> f64 {
    let mut positions = poses.iter().map(|pose| DVec3::from_slice(pose)).filter(|position| !position.is_nan());
    let Some(first) = positions.next() else { return 0.0 };
    positions.fold((0.0, first), |(length, last), position| (length + position.distance(last), position)).0
}

/// What brings a quaternion to unit length: exactly 1 if it is there already, so that it keeps its bits.
#[inline(always)]
pub(crate) fn unit_scale(length_squared: f64) -> f64 {
    if (length_squared - 1.0).abs() < 8.0 * f64::EPSILON { 1.0 } else { length_squared.sqrt().recip() }
}

/// `a_from_b * b_from_c` is `a_from_c`.
impl Mul for Pose {
    type Output = Self;

    #[inline(always)]
    fn mul(self, inner: Self) -> Self {
        Self {
            translation: self.translation + self.rotation * inner.translation,
            rotation: self.rotation * inner.rotation,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUARTER_TURN_ABOUT_Z: PoseRow = [1.0, 2.0, 3.0, 0.0, 0.0, 1.0, 1.0];

    #[test]
    fn a_quarter_turn_has_its_textbook_matrix() {
        let expected = [[0.0, -1.0, 0.0, 1.0], [1.0, 0.0, 0.0, 2.0], [0.0, 0.0, 1.0, 3.0], [0.0, 0.0, 0.0, 1.0]];
        let matrix = Pose::from_row(&QUARTER_TURN_ABOUT_Z).to_matrix();
        assert!(matrix.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-15));
        assert!((Pose::from_matrix(&expected).angle_rad() - std::f64::consts::FRAC_PI_2).abs() < 1e-15);
    }

    #[test]
    fn a_pose_undoes_its_inverse() {
        let pose = Pose::from_row(&QUARTER_TURN_ABOUT_Z);
        let identity = pose * pose.inverse();
        assert!(identity.translation.length() < 1e-14 && identity.angle_rad() < 1e-15);
    }
}
