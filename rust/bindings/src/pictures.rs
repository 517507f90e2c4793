//! Grey pictures held against each other.

use glam::DVec3;
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyspatial_core::pictures::{self, yuv};
use pyspatial_core::pinhole::Lift;
use pyspatial_core::pose::{Pose, PoseRow};

use crate::arrays::{require, rows, rows_mut};

type Table<'py> = Bound<'py, PyArray2<f32>>;

fn table<const N: usize>(py: Python<'_>, rows: Vec<[f32; N]>) -> PyResult<Table<'_>> {
    let count = rows.len();
    PyArray1::from_vec(py, rows.into_flattened()).reshape([count, N])
}

/// Equal for equal pictures.
#[pyfunction]
fn digest(gray: PyReadonlyArray2<'_, u8>) -> PyResult<u64> {
    Ok(xxhash_rust::xxh3::xxh3_64(rows(&gray)?))
}

#[pyclass(frozen)]
struct Pyramid(pictures::Pyramid);

#[pymethods]
impl Pyramid {
    #[new]
    fn new(gray: PyReadonlyArray2<'_, u8>) -> PyResult<Self> {
        require(!gray.is_empty(), "a picture with pixels")?;
        let (pixels, width) = (rows(&gray)?, gray.shape()[1]);
        Ok(Self(gray.py().detach(|| pictures::Pyramid::new(pixels, width))))
    }

    fn corners<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        mask: Option<PyReadonlyArray2<'py, u8>>,
    ) -> PyResult<Table<'py>> {
        let mask = self.mask_bytes(&mask)?;
        table(py, py.detach(|| pictures::corners(&self.0, count, mask)))
    }

    fn features(&self, py: Python<'_>, count: usize, mask: Option<PyReadonlyArray2<'_, u8>>) -> PyResult<Features> {
        let mask = self.mask_bytes(&mask)?;
        Ok(Features(py.detach(|| pictures::Features::new(&self.0.levels[0], count, mask))))
    }

    fn drape<'py>(
        &self,
        depth: PyReadonlyArray2<'py, f32>,
        depth_intrinsics: [f64; 4],
        picture_from_depth: PoseRow,
        intrinsics: [f64; 4],
    ) -> PyResult<Table<'py>> {
        require(!depth.is_empty(), "a depth map with pixels")?;
        let (py, z, (height, width)) = (depth.py(), rows(&depth)?, depth.as_array().dim());
        let lift = Lift::into_image(depth_intrinsics.into(), Pose::from_row(&picture_from_depth), intrinsics.into());
        let mut out = vec![0.0; z.len()];
        py.detach(|| pictures::drape(&self.0.levels[0], z, width, lift, &mut out));
        PyArray1::from_vec(py, out).reshape([height, width])
    }

    fn follow<'py>(
        &self,
        into: &Self,
        points: PyReadonlyArray2<'py, f32>,
        guesses: PyReadonlyArray2<'py, f32>,
    ) -> PyResult<Table<'py>> {
        require(points.shape() == guesses.shape(), "one guess a point")?;
        let (py, points, guesses) = (points.py(), rows(&points)?, rows(&guesses)?);
        table(py, py.detach(|| pictures::follow(&self.0, &into.0, points, guesses)))
    }
}

impl Pyramid {
    fn mask_bytes<'a>(&self, mask: &'a Option<PyReadonlyArray2<'_, u8>>) -> PyResult<Option<&'a [u8]>> {
        let shape = [self.0.levels[0].height, self.0.levels[0].width];
        require(mask.as_ref().is_none_or(|mask| mask.shape() == shape), "a mask of the picture's size")?;
        mask.as_ref().map(rows).transpose()
    }
}

#[pyclass(frozen)]
struct Features(pictures::Features);

#[pymethods]
impl Features {
    fn matches<'py>(&self, py: Python<'py>, other: &Self) -> PyResult<Table<'py>> {
        table(py, py.detach(|| self.0.matches(&other.0)))
    }
}

#[pyfunction]
fn compare_tiles<'py>(a: PyReadonlyArray2<'py, f32>, b: PyReadonlyArray2<'py, f32>) -> PyResult<Table<'py>> {
    require(a.shape() == b.shape() && !a.is_empty(), "two rasters of one size")?;
    let (py, width, a, b) = (a.py(), a.shape()[1], rows(&a)?, rows(&b)?);
    table(py, py.detach(|| pictures::compare(a, b, width)))
}

#[pyfunction]
fn drop_changed(
    mut depth: PyReadwriteArray2<'_, f32>,
    other: PyReadonlyArray2<'_, f32>,
    intrinsics: [[f64; 4]; 2],
    other_from_depth: PoseRow,
    tolerance: f32,
) -> PyResult<()> {
    require(depth.shape() == other.shape() && !other.is_empty(), "two maps of one size")?;
    let lift = Lift::into_image(intrinsics[0].into(), Pose::from_row(&other_from_depth), intrinsics[1].into());
    let (py, width, depth, other) = (other.py(), other.shape()[1], rows_mut(&mut depth)?, rows(&other)?);
    py.detach(|| pictures::drop_changed(depth, other, width, lift, tolerance));
    Ok(())
}

#[pyfunction]
fn shrink_luma(luma: PyReadonlyArray2<'_, u8>, levels: [f32; 2], mut out: PyReadwriteArray2<'_, u8>) -> PyResult<()> {
    let ((lines, stride), (height, width)) = (luma.as_array().dim(), out.as_array().dim());
    let factor = lines / height.max(1);
    require((1..=16).contains(&factor) && (1..=stride).contains(&(width * factor)), "a factor from 1 to 16")?;
    let (py, luma, out) = (luma.py(), rows(&luma)?, rows_mut(&mut out)?);
    py.detach(|| pictures::shrink_luma(luma, stride, factor, levels, out, width));
    Ok(())
}

/// Each plane comes with the padding of its lines, and with its own width.
#[pyfunction]
fn shrink_to_rgb(
    planes: [(PyReadonlyArray2<'_, u8>, usize); 3],
    rgb_from_yuv: [[f32; 4]; 3],
    mut out: PyReadwriteArray3<'_, u8>,
) -> PyResult<()> {
    let is_sound = planes.iter().all(|(lines, width)| !lines.is_empty() && (1..=lines.shape()[1]).contains(width));
    require(is_sound && !out.is_empty(), "planes and a picture with pixels")?;
    let [y, u, v] = planes
        .each_ref()
        .map(|(lines, width)| rows(lines).map(|bytes| yuv::Plane { bytes, stride: lines.shape()[1], width: *width }));
    let (py, planes, width, rgb) = (out.py(), [y?, u?, v?], out.shape()[1], rows_mut(&mut out)?);
    py.detach(|| yuv::shrink_to_rgb(planes, rgb_from_yuv, rgb, width));
    Ok(())
}

fn ray_pairs(a: &PyReadonlyArray2<'_, f64>, b: &PyReadonlyArray2<'_, f64>) -> PyResult<Vec<[DVec3; 2]>> {
    let (a, b): (&[[f64; 3]], &[[f64; 3]]) = (rows(a)?, rows(b)?);
    require(a.len() == b.len(), "rays in pairs")?;
    Ok(a.iter().zip(b).map(|(&a, &b)| [a.into(), b.into()]).collect())
}

#[pyfunction]
fn epipolar_errors<'py>(
    rays_a: PyReadonlyArray2<'py, f64>,
    rays_b: PyReadonlyArray2<'py, f64>,
    b_from_a: PoseRow,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(PyArray1::from_iter(
        rays_a.py(),
        pictures::epipolar_errors(&ray_pairs(&rays_a, &rays_b)?, Pose::from_row(&b_from_a)),
    ))
}

#[pyfunction]
fn fit_motion(
    rays_a: PyReadonlyArray2<'_, f64>,
    rays_b: PyReadonlyArray2<'_, f64>,
    guess: Option<PoseRow>,
) -> PyResult<PoseRow> {
    let rays = ray_pairs(&rays_a, &rays_b)?;
    require(!rays.is_empty(), "some rays")?;
    Ok(rays_a.py().detach(|| pictures::fit_motion(&rays, guess.as_ref().map(Pose::from_row))).to_row())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TILE", pictures::TILE)?;
    module.add_function(wrap_pyfunction!(compare_tiles, module)?)?;
    module.add_function(wrap_pyfunction!(epipolar_errors, module)?)?;
    module.add_function(wrap_pyfunction!(fit_motion, module)?)?;
    module.add_function(wrap_pyfunction!(drop_changed, module)?)?;
    module.add_function(wrap_pyfunction!(shrink_luma, module)?)?;
    module.add_class::<Features>()?;
    module.add_function(wrap_pyfunction!(digest, module)?)?;
    module.add_function(wrap_pyfunction!(shrink_to_rgb, module)?)?;
    module.add_class::<Pyramid>()
}
