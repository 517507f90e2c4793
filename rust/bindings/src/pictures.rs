//! Grey pictures held against each other.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyspatial_core::pictures;

use crate::arrays::{require, rows};

type Table<'py> = Bound<'py, PyArray2<f32>>;

fn table<const N: usize>(py: Python<'_>, rows: Vec<[f32; N]>) -> PyResult<Table<'_>> {
    let count = rows.len();
    PyArray1::from_vec(py, rows.into_flattened()).reshape([count, N])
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
        let shape = [self.0.levels[0].height, self.0.levels[0].width];
        require(mask.as_ref().is_none_or(|mask| mask.shape() == shape), "a mask of the picture's size")?;
        let mask = mask.as_ref().map(rows).transpose()?;
        table(py, py.detach(|| pictures::corners(&self.0, count, mask)))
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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Pyramid>()
}
