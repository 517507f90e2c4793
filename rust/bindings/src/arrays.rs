//! Views of numpy arrays as slices of fixed-size rows.

use bytemuck::Pod;
use numpy::ndarray::Dimension;
use numpy::{Element, PyReadonlyArray, PyReadwriteArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn require(holds: bool, expected: &str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(PyValueError::new_err(format!("expected {expected}"))) }
}

/// A C-contiguous array as rows such as `[f64; 7]`, or as its plain elements.
pub fn rows<'a, Row: Pod, T: Element + Pod, D: Dimension>(array: &'a PyReadonlyArray<'_, T, D>) -> PyResult<&'a [Row]> {
    require(array.is_c_contiguous(), "a C-contiguous array")?;
    bytemuck::try_cast_slice(array.as_slice()?).map_err(|_| PyValueError::new_err("expected whole rows"))
}

pub fn rows_mut<'a, Row: Pod, T: Element + Pod, D: Dimension>(
    array: &'a mut PyReadwriteArray<'_, T, D>,
) -> PyResult<&'a mut [Row]> {
    require(array.is_c_contiguous(), "a C-contiguous array")?;
    bytemuck::try_cast_slice_mut(array.as_slice_mut()?).map_err(|_| PyValueError::new_err("expected whole rows"))
}
