//! Control files, Plücker rays and warping.

use std::path::PathBuf;

use numpy::{
    PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyReadwriteArray3,
    PyReadwriteArray4, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyspatial_core::controls::surface::Surface;
use pyspatial_core::controls::transforms::{self, Transforms};
use pyspatial_core::controls::{rays, warp};
use pyspatial_core::pinhole::Lift;
use pyspatial_core::pose::Pose;
use pyspatial_core::threads::pool;

use crate::arrays::{require, rows, rows_mut};
use crate::running::run_watched;

type Table<'py> = PyReadonlyArray2<'py, f64>;

#[derive(FromPyObject)]
struct CaseArrays<'py>(Bound<'py, PyBytes>, PyReadonlyArray1<'py, i64>, Table<'py>, Option<Table<'py>>);

impl CaseArrays<'_> {
    fn view(&self) -> PyResult<Transforms<'_>> {
        let (source_frame, world_from_cam) = (rows(&self.1)?, rows(&self.2)?);
        let intrinsics = self.3.as_ref().map_or(Ok(&[][..]), rows)?;
        let frames = source_frame.len();
        require(world_from_cam.len() == frames && [0, frames].contains(&intrinsics.len()), "one row a frame")?;
        Ok(Transforms { head: self.0.as_bytes(), source_frame, world_from_cam, intrinsics })
    }
}

#[pyfunction]
fn transforms_json(case: CaseArrays<'_>) -> PyResult<Vec<u8>> {
    let mut text = Vec::new();
    case.view()?.print(&mut text);
    Ok(text)
}

type Printed<'py> = (usize, Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
fn read_printed_transforms<'py>(py: Python<'py>, text: &[u8]) -> Option<Printed<'py>> {
    let (head, frames, matrices) = py.detach(|| transforms::read_printed(text))?;
    Some((head, PyArray1::from_vec(py, frames), PyArray1::from_vec(py, matrices)))
}

#[pyfunction]
fn store_transforms(py: Python<'_>, files: Vec<(PathBuf, CaseArrays<'_>)>, write: bool) -> PyResult<Vec<bool>> {
    let files: Vec<_> = files.iter().map(|(path, case)| Ok((path.as_path(), case.view()?))).collect::<PyResult<_>>()?;
    Ok(py.detach(|| transforms::store(&files, write))?)
}

#[pyfunction]
fn plucker_rays(
    world_from_cam: Table<'_>,
    intrinsics: Table<'_>,
    mut out: PyReadwriteArray4<'_, f32>,
    advance: Py<PyAny>,
) -> PyResult<()> {
    let [frames, planes, height, width] = [0, 1, 2, 3].map(|axis| out.shape()[axis]);
    let (poses, intrinsics, out) = (rows(&world_from_cam)?, rows(&intrinsics)?, rows_mut(&mut out)?);
    require(poses.len() == frames && intrinsics.len() == frames, "one camera a frame")?;
    require(planes == 6 && height * width > 0, "six planes of pixels")?;
    run_watched(world_from_cam.py(), &advance, |progress| {
        rays::plucker_rays(poses, intrinsics, [width, height], out, progress)
    })
}

#[pyfunction]
fn warp_views(
    rgb: PyReadonlyArray3<'_, u8>,
    depth: PyReadonlyArray2<'_, f32>,
    intrinsics: [f64; 4],
    target_from_source: Table<'_>,
    target_intrinsics: Table<'_>,
    mut out_rgb: PyReadwriteArray4<'_, u8>,
    mut out_depth: PyReadwriteArray3<'_, f32>,
) -> PyResult<()> {
    let (colours, z, width) = (rows(&rgb)?, rows(&depth)?, depth.shape()[1]);
    let (poses, cameras): (_, &[[f64; 4]]) = (rows(&target_from_source)?, rows(&target_intrinsics)?);
    let lift =
        |(pose, &camera): (_, &[f64; 4])| Lift::into_image(intrinsics.into(), Pose::from_row(pose), camera.into());
    let views: Vec<Lift> = poses.iter().zip(cameras).map(lift).collect();
    let (out_rgb, out_depth) = (rows_mut(&mut out_rgb)?, rows_mut(&mut out_depth)?);
    require(colours.len() == z.len() && (1..1 << 30).contains(&z.len()), "a colour for each depth")?;
    require(depth.shape().iter().all(|&side| side < 1 << 23), "sides under 2²³")?;
    require([out_rgb.len(), out_depth.len()] == [views.len() * z.len(); 2], "one picture a view")?;
    rgb.py().detach(|| warp::warp(colours, z, width, &views, out_rgb, out_depth));
    Ok(())
}

#[pyfunction]
fn resample_depth(depth: PyReadonlyArray2<'_, f32>, mut out: PyReadwriteArray2<'_, f32>) -> PyResult<()> {
    let (width, out_width) = (depth.shape()[1], out.shape()[1]);
    let (z, out) = (rows(&depth)?, rows_mut(&mut out)?);
    require(!z.is_empty() && !out.is_empty(), "rasters with pixels")?;
    depth.py().detach(|| Surface::new(z, width).resample(out, out_width));
    Ok(())
}

/// The cores that this process may use, for threads on the Python side.
#[pyfunction]
fn thread_count() -> usize {
    pool().current_num_threads()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(plucker_rays, module)?)?;
    module.add_function(wrap_pyfunction!(read_printed_transforms, module)?)?;
    module.add_function(wrap_pyfunction!(resample_depth, module)?)?;
    module.add_function(wrap_pyfunction!(store_transforms, module)?)?;
    module.add_function(wrap_pyfunction!(thread_count, module)?)?;
    module.add_function(wrap_pyfunction!(transforms_json, module)?)?;
    module.add_function(wrap_pyfunction!(warp_views, module)?)
}
