//! Pictures from and to PNG.

use std::path::PathBuf;

use numpy::{PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray4, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyspatial_core::depth::Scratch;
use pyspatial_core::png::{self, Png};

use crate::arrays::rows;
use crate::running::raise;

/// Height, width and each pixel's bytes. None for a file that is odd or damaged.
#[pyfunction]
fn decode_png<'py>(py: Python<'py>, file: &[u8]) -> PyResult<Option<Bound<'py, PyArray3<u8>>>> {
    let decoded = py.detach(|| {
        let png = Png::open(file).ok()?;
        Some((png.size(), Scratch::lend(|scratch| png.read_picture(scratch.inflater()))?))
    });
    let into_array = |((width, height), bytes): ((usize, usize), Vec<u8>)| {
        let shape = [height, width, bytes.len() / (width * height)];
        PyArray1::from_vec(py, bytes).reshape(shape)
    };
    decoded.map(into_array).transpose()
}

#[pyfunction]
fn write_frame(samples: PyReadonlyArray4<'_, u8>, path: PathBuf) -> PyResult<()> {
    let (bytes, shape) = (rows(&samples)?, std::array::from_fn(|axis| samples.shape()[axis]));
    samples.py().detach(|| Ok(std::fs::write(path, png::encode(bytes, shape)?)?)).map_err(raise)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decode_png, module)?)?;
    module.add_function(wrap_pyfunction!(write_frame, module)?)
}
