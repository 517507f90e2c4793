//! Lenses, and the frames of a sequence.

use std::path::PathBuf;

use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyspatial_core::stereo::{frames, lens::Lens};
use pyspatial_core::threads::fill_rows;

use crate::arrays::{require, rows, rows_mut};
use crate::running::run_watched;

/// A model's name, `fx fy cx cy` and the distortion coefficients.
pub type LensNumbers = (String, [f64; 4], Vec<f64>);

pub fn lens((model, intrinsics, distortion): LensNumbers) -> PyResult<Lens> {
    match (model.as_str(), &distortion[..]) {
        ("radtan", &[k1, k2, p1, p2, k3]) => Ok(Lens::radial_tangential(intrinsics.into(), [k1, k2, p1, p2, k3])),
        ("rational", &[k1, k2, p1, p2, k3, k4, k5, k6]) => {
            Ok(Lens::rational(intrinsics.into(), [k1, k2, p1, p2, k3, k4, k5, k6]))
        }
        ("kannala_brandt", &[k1, k2, k3, k4]) => Ok(Lens::kannala_brandt(intrinsics.into(), [k1, k2, k3, k4])),
        ("double_sphere", &[xi, alpha]) => Ok(Lens::double_sphere(intrinsics.into(), [xi, alpha])),
        ("eucm", &[alpha, beta]) => Ok(Lens::eucm(intrinsics.into(), [alpha, beta])),
        ("mei", &[xi, k1, k2, p1, p2]) => Ok(Lens::mei(intrinsics.into(), [xi, k1, k2, p1, p2])),
        _ => Err(PyValueError::new_err("expected a lens model, and as many coefficients as it has")),
    }
}

#[pyfunction]
fn lens_project(
    numbers: LensNumbers,
    points: PyReadonlyArrayDyn<'_, f64>,
    mut out: PyReadwriteArrayDyn<'_, f64>,
) -> PyResult<()> {
    let (lens, from, to): (_, &[[f64; 3]], _) = (lens(numbers)?, rows(&points)?, rows_mut(&mut out)?);
    require(from.len() == to.len(), "one pixel a point")?;
    points.py().detach(|| fill_rows(to, |i| lens.project(from[i].into()).map_or([f64::NAN; 2], Into::into)));
    Ok(())
}

#[pyfunction]
fn lens_unproject(
    numbers: LensNumbers,
    pixels: PyReadonlyArrayDyn<'_, f64>,
    mut out: PyReadwriteArrayDyn<'_, f64>,
) -> PyResult<()> {
    let (lens, from, to): (_, &[[f64; 2]], _) = (lens(numbers)?, rows(&pixels)?, rows_mut(&mut out)?);
    require(from.len() == to.len(), "one ray a pixel")?;
    pixels.py().detach(|| lens.unproject_all(from, to));
    Ok(())
}

#[pyfunction]
fn copy_files(
    py: Python<'_>,
    sources: Vec<PathBuf>,
    targets: Vec<PathBuf>,
    link: bool,
    advance: Py<PyAny>,
) -> PyResult<()> {
    require(sources.len() == targets.len(), "one target a source")?;
    run_watched(py, &advance, |progress| frames::copy_all(&sources, &targets, link, progress))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(copy_files, module)?)?;
    module.add_function(wrap_pyfunction!(lens_project, module)?)?;
    module.add_function(wrap_pyfunction!(lens_unproject, module)?)
}
