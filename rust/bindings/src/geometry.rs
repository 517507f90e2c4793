//! Pose algebra, interpolation and back-projection.

use bytemuck::Pod;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyspatial_core::interpolate::Keys;
use pyspatial_core::pinhole::{self, Lift};
use pyspatial_core::pose::{Pose, PoseRow, path_length};
use pyspatial_core::threads::fill_rows;

use crate::arrays::{require, rows, rows_mut};

type Input<'py> = PyReadonlyArrayDyn<'py, f64>;
type Output<'py> = PyReadwriteArrayDyn<'py, f64>;

fn map_rows<From: Pod + Sync, To: Pod + Send>(
    input: Input<'_>,
    mut out: Output<'_>,
    map: impl Fn(&From) -> To + Send + Sync,
) -> PyResult<()> {
    let (from, to) = (rows(&input)?, rows_mut(&mut out)?);
    require(from.len() == to.len(), "as many results as rows")?;
    input.py().detach(|| fill_rows(to, |i| map(&from[i])));
    Ok(())
}

/// Combines two arrays of poses row by row. Either may be a single pose.
fn combine(
    left: Input<'_>,
    right: Input<'_>,
    mut out: Output<'_>,
    operation: impl Fn(Pose, Pose) -> Pose + Send + Sync,
) -> PyResult<()> {
    let (a, b, to): (&[PoseRow], &[PoseRow], _) = (rows(&left)?, rows(&right)?, rows_mut(&mut out)?);
    require([a.len(), b.len()].iter().all(|&len| len == 1 || len == to.len()), "one pose, or one a result")?;
    let pose = |poses: &[PoseRow], i: usize| Pose::from_row(&poses[i.min(poses.len() - 1)]);
    left.py().detach(|| fill_rows(to, |i| operation(pose(a, i), pose(b, i)).to_row()));
    Ok(())
}

#[pyfunction]
fn compose(a_from_b: Input<'_>, b_from_c: Input<'_>, out: Output<'_>) -> PyResult<()> {
    combine(a_from_b, b_from_c, out, |outer, inner| outer * inner)
}

#[pyfunction]
fn relative(world_from_a: Input<'_>, world_from_b: Input<'_>, out: Output<'_>) -> PyResult<()> {
    combine(world_from_a, world_from_b, out, |a, b| a.inverse() * b)
}

#[pyfunction]
fn invert(poses: Input<'_>, out: Output<'_>) -> PyResult<()> {
    map_rows(poses, out, |row| Pose::from_row(row).inverse().to_row())
}

#[pyfunction]
fn rotation_angle(poses: Input<'_>, out: Output<'_>) -> PyResult<()> {
    map_rows(poses, out, |row| Pose::from_row(row).angle_rad())
}

#[pyfunction]
fn pose_to_matrix(poses: Input<'_>, out: Output<'_>) -> PyResult<()> {
    map_rows(poses, out, |row| Pose::from_row(row).to_matrix())
}

#[pyfunction]
fn matrix_to_pose(matrices: Input<'_>, out: Output<'_>) -> PyResult<()> {
    map_rows(matrices, out, |matrix| Pose::from_matrix(matrix).to_row())
}

#[pyfunction]
fn rigidity_error(matrices: Input<'_>, out: Output<'_>) -> PyResult<()> {
    map_rows(matrices, out, pyspatial_core::pose::rigidity_error)
}

#[pyfunction]
fn path_lengths(poses: Input<'_>, bounds: PyReadonlyArray1<'_, i64>, mut out: Output<'_>) -> PyResult<()> {
    let (paths, bounds, out): (&[PoseRow], &[i64], _) = (rows(&poses)?, rows(&bounds)?, rows_mut(&mut out)?);
    let in_range = bounds.is_sorted() && bounds.iter().all(|&bound| bound as usize <= paths.len());
    require(in_range && bounds.len() == out.len() + 1, "the ascending rows between the paths")?;
    poses.py().detach(|| fill_rows(out, |i| path_length(&paths[bounds[i] as usize..bounds[i + 1] as usize])));
    Ok(())
}

#[pyfunction]
fn interpolate_poses(
    timestamp_ns: PyReadonlyArray1<'_, i64>,
    poses: Input<'_>,
    at_ns: PyReadonlyArray1<'_, i64>,
    max_gap_ns: u64,
    mut out: Output<'_>,
) -> PyResult<()> {
    let keys = Keys { timestamp_ns: rows(&timestamp_ns)?, poses: rows(&poses)?, max_gap_ns };
    let (at_ns, out) = (rows(&at_ns)?, rows_mut(&mut out)?);
    require(keys.timestamp_ns.len() == keys.poses.len() && at_ns.len() == out.len(), "one pose a timestamp")?;
    poses.py().detach(|| keys.interpolate(at_ns, out));
    Ok(())
}

#[pyfunction]
fn backproject(
    depth: PyReadonlyArray2<'_, f32>,
    intrinsics: [f64; 4],
    world_from_cam: PoseRow,
    mut out: PyReadwriteArrayDyn<'_, f32>,
) -> PyResult<()> {
    let (z, width, points) = (rows(&depth)?, depth.shape()[1], rows_mut(&mut out)?);
    require(z.len() == points.len(), "one point a pixel")?;
    let lift = Lift::into_frame(intrinsics.into(), Pose::from_row(&world_from_cam));
    depth.py().detach(|| pinhole::backproject(z, width, &lift, points));
    Ok(())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(backproject, module)?)?;
    module.add_function(wrap_pyfunction!(compose, module)?)?;
    module.add_function(wrap_pyfunction!(interpolate_poses, module)?)?;
    module.add_function(wrap_pyfunction!(invert, module)?)?;
    module.add_function(wrap_pyfunction!(matrix_to_pose, module)?)?;
    module.add_function(wrap_pyfunction!(path_lengths, module)?)?;
    module.add_function(wrap_pyfunction!(pose_to_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(relative, module)?)?;
    module.add_function(wrap_pyfunction!(rigidity_error, module)?)?;
    module.add_function(wrap_pyfunction!(rotation_angle, module)?)
}
