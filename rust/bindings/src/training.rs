//! What training sets are made with: resampling, covisibility and EXR files.

use std::iter::zip;

use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyspatial_core::covisibility::{self, Tolerance, View};
use pyspatial_core::fusion::Unreadable;
use pyspatial_core::pose::Pose;
use pyspatial_core::{exr_writer, resample};

use crate::arrays::{require, rows, rows_mut};
use crate::depth::DepthMaps;
use crate::fusion::picture;
use crate::running::{raise, run_watched};

#[pyfunction]
fn scale_picture(rgb: PyReadonlyArray3<'_, u8>, window: [f64; 4], mut out: PyReadwriteArray3<'_, u8>) -> PyResult<()> {
    let size = (out.shape()[1] as u32, out.shape()[0] as u32);
    let (picture, out) = (picture(&rgb)?, rows_mut(&mut out)?);
    rgb.py().detach(|| resample::scale(picture, window, out, size)).map_err(raise)
}

#[pyfunction]
fn sample_picture(
    rgb: PyReadonlyArray3<'_, u8>,
    places: PyReadonlyArray3<'_, f32>,
    mut out: PyReadwriteArray3<'_, u8>,
) -> PyResult<()> {
    let (picture, places, out) = (picture(&rgb)?, rows(&places)?, rows_mut(&mut out)?);
    require(places.len() == out.len(), "a place for each pixel")?;
    rgb.py().detach(|| resample::sample(picture, places, out));
    Ok(())
}

#[pyfunction]
fn pick_pixels(
    values: PyReadonlyArray2<'_, f32>,
    pixels: PyReadonlyArray2<'_, u32>,
    mut out: PyReadwriteArray2<'_, f32>,
) -> PyResult<()> {
    let (from, pixels, out) = (rows(&values)?, rows(&pixels)?, rows_mut(&mut out)?);
    require(pixels.len() == out.len(), "a source for each pixel")?;
    values.py().detach(|| resample::pick(from, pixels, f32::NAN, out));
    Ok(())
}

#[pyfunction]
fn pick_from_maps(
    maps: &DepthMaps,
    indices: Vec<usize>,
    pixels: PyReadonlyArray2<'_, u32>,
    mut out: PyReadwriteArray3<'_, f32>,
    advance: Py<PyAny>,
) -> PyResult<Vec<Unreadable>> {
    let (py, pixels, out) = (out.py(), rows(&pixels)?, rows_mut(&mut out)?);
    require(indices.iter().all(|&index| index < maps.0.cameras.len()), "indexes of maps")?;
    require(!pixels.is_empty() && out.len() == indices.len() * pixels.len(), "a source for each pixel")?;
    run_watched(py, &advance, |progress| resample::pick_from_maps(&maps.0, &indices, pixels, out, progress))
}

#[pyfunction]
fn covisible_shares(
    maps: PyReadonlyArray3<'_, f32>,
    intrinsics: PyReadonlyArray2<'_, f64>,
    world_from_cam: PyReadonlyArray2<'_, f64>,
    tolerance: (f32, f32),
    mut out: PyReadwriteArray2<'_, f32>,
    advance: Py<PyAny>,
) -> PyResult<()> {
    let [count, height, width] = [0, 1, 2].map(|axis| maps.shape()[axis]);
    let (cameras, poses, out) = (rows::<[f64; 4], _, _>(&intrinsics)?, rows(&world_from_cam)?, rows_mut(&mut out)?);
    require([width, height].iter().all(|side| (1..=1 << 14).contains(side)), "sides from 1 to 16,384")?;
    require([cameras.len(), poses.len()] == [count; 2] && out.len() == count * count, "a camera for each map")?;
    let views: Vec<_> = zip(rows(&maps)?.chunks(width * height), zip(cameras, poses))
        .map(|(z, (&camera, pose))| View { z, camera: camera.into(), world_from_cam: Pose::from_row(pose) })
        .collect();
    let tolerance = Tolerance { relative: tolerance.0, absolute: tolerance.1 };
    run_watched(maps.py(), &advance, |progress| covisibility::covisibility(&views, width, tolerance, out, progress))
}

#[pyfunction]
fn encode_exr<'py>(depth: PyReadonlyArray2<'py, f32>) -> PyResult<Bound<'py, PyBytes>> {
    let (py, z, width) = (depth.py(), rows(&depth)?, depth.shape()[1]);
    require(!z.is_empty(), "a map with pixels")?;
    Ok(PyBytes::new(py, &py.detach(|| exr_writer::encode(z, width))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(covisible_shares, module)?)?;
    module.add_function(wrap_pyfunction!(encode_exr, module)?)?;
    module.add_function(wrap_pyfunction!(pick_from_maps, module)?)?;
    module.add_function(wrap_pyfunction!(pick_pixels, module)?)?;
    module.add_function(wrap_pyfunction!(sample_picture, module)?)?;
    module.add_function(wrap_pyfunction!(scale_picture, module)?)
}
