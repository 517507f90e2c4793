//! Rows of numbers, timestamps and small files. Bad text raises `ValueError(place, code, cause)`.

use std::io::Read;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;
use pyspatial_core::text::rows::{Columns, Placed, Rows, preamble};
use pyspatial_core::text::{self, stamp, write};
use pyspatial_core::threads::fill_chunks;

use crate::arrays::{require, rows, rows_mut};

const MAX_SMALL_FILE_BYTES: u64 = 1 << 24;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// All numbers, the timestamps, the line of each row, and whether each column is text if any is.
type Parsed<'py> = (Array<'py, f64>, Array<'py, i64>, Array<'py, i64>, Vec<bool>);

fn raise_fault((place, fault): Placed) -> PyErr {
    PyValueError::new_err((place, fault.code(), fault.to_string()))
}

#[pyfunction]
fn parse_rows<'py>(
    text: PyReadonlyArray1<'py, u8>,
    widths: Vec<usize>,
    named_widths: Vec<usize>,
    unit_digits: Option<u32>,
    time_column: usize,
) -> PyResult<Parsed<'py>> {
    let (py, text) = (text.py(), rows(&text)?);
    let found = py.detach(|| Rows::locate(text, widths, &named_widths)).map_err(raise_fault)?;
    let values = PyArray1::zeros(py, found.numbers_before(found.count()), false);
    let timestamp_ns = PyArray1::zeros(py, unit_digits.map_or(0, |_| found.count()), false);
    let lines = PyArray1::zeros(py, found.count(), false);
    let mut held = (values.readwrite(), timestamp_ns.readwrite(), lines.readwrite());
    let out =
        Columns { values: rows_mut(&mut held.0)?, timestamp_ns: rows_mut(&mut held.1)?, lines: rows_mut(&mut held.2)? };
    py.detach(|| found.parse(unit_digits, time_column, out)).map_err(raise_fault)?;
    Ok((values, timestamp_ns, lines, found.is_text))
}

#[pyfunction]
fn is_bare(py: Python<'_>, text: &[u8]) -> bool {
    py.detach(|| text::is_bare(text))
}

#[pyfunction]
fn preamble_bytes(text: PyReadonlyArray1<'_, u8>) -> PyResult<usize> {
    Ok(preamble(rows(&text)?).1)
}

#[pyfunction]
fn parse_timestamps(py: Python<'_>, texts: Vec<PyBackedStr>, unit_digits: u32) -> PyResult<Array<'_, i64>> {
    let parse = |(index, text): (usize, &PyBackedStr)| {
        stamp::parse_ns(text.trim().as_bytes(), unit_digits).map_err(|fault| raise_fault((index, fault)))
    };
    Ok(PyArray1::from_vec(py, texts.iter().enumerate().map(parse).collect::<PyResult<_>>()?))
}

#[pyfunction]
fn format_rows<'py>(
    values: PyReadonlyArray2<'py, f64>,
    timestamp_ns: PyReadonlyArray1<'py, i64>,
    unit_digits: u32,
    separator: u8,
) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let (py, count, width) = (values.py(), values.shape()[0], values.shape()[1]);
    let (numbers, stamps) = (rows(&values)?, rows(&timestamp_ns)?);
    require(width > 0 && [0, count].contains(&stamps.len()), "a column or more, and a timestamp a row or none")?;
    let blocks = py.detach(|| write::format_rows(numbers, width, stamps, unit_digits, separator));
    Ok(blocks.into_iter().map(|block| PyBytes::new(py, &block)).collect())
}

/// Any other is refused, which leaves it to the readers that check each file.
fn read_small(path: &str) -> std::io::Result<Vec<u8>> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_SMALL_FILE_BYTES {
        return Err(std::io::Error::other(format!("{path}: is not a small plain file")));
    }
    let mut bytes = vec![0; metadata.len() as usize];
    std::fs::File::open(path)?.read_exact(&mut bytes).map(|()| bytes)
}

/// The content of many small files, read on all cores. None for one that does not exist.
#[pyfunction]
fn read_files(py: Python<'_>, paths: Vec<PyBackedStr>) -> PyResult<Vec<Option<Bound<'_, PyBytes>>>> {
    let mut contents: Vec<_> = paths.iter().map(|_| Ok(Vec::new())).collect();
    py.detach(|| {
        fill_chunks(&mut contents, 64, |offset, chunk| {
            chunk.iter_mut().zip(&paths[offset..]).for_each(|(slot, path)| *slot = read_small(path));
        });
    });
    let present = |content: std::io::Result<Vec<u8>>| match content {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        content => Ok(Some(PyBytes::new(py, &content?))),
    };
    contents.into_iter().map(present).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_files, module)?)?;
    module.add_function(wrap_pyfunction!(format_rows, module)?)?;
    module.add_function(wrap_pyfunction!(is_bare, module)?)?;
    module.add_function(wrap_pyfunction!(preamble_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(parse_rows, module)?)?;
    module.add_function(wrap_pyfunction!(parse_timestamps, module)?)
}
