//! Depth maps in files, in zips, or decoded by Python.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyspatial_core::depth::{self, Decoder, DepthMap, Kind, Meaning, Scratch, Store};
use pyspatial_core::threads::pool;
use pyspatial_core::{Error, Result};
use rayon::prelude::*;

use crate::arrays::{require, rows};
use crate::running::raise;

type Raster<'py> = Bound<'py, PyArray2<f32>>;

pub fn parse_kind(name: &str) -> PyResult<Kind> {
    match name {
        "z" => Ok(Kind::Z),
        "ray" => Ok(Kind::Ray),
        "inverse" => Ok(Kind::Inverse),
        _ => Err(PyValueError::new_err("expected z, ray or inverse")),
    }
}

fn read_one<'py>(
    py: Python<'py>,
    read: impl FnOnce(&mut Scratch, &mut DepthMap) -> Result<()> + Send,
) -> PyResult<Raster<'py>> {
    let mut map = DepthMap::default();
    py.detach(|| Scratch::lend(|scratch| read(scratch, &mut map))).map_err(raise)?;
    into_raster(py, map)
}

fn into_raster(py: Python<'_>, map: DepthMap) -> PyResult<Raster<'_>> {
    PyArray1::from_vec(py, map.z).reshape([map.height, map.width])
}

#[pyclass(frozen, module = "pyspatial._native")]
struct Archive(Arc<depth::Archive>);

#[pymethods]
impl Archive {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self(Arc::new(depth::Archive::open(&path).map_err(raise)?)))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn read<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        py.detach(|| self.0.read(index, &mut Decoder::default(), &mut bytes)).map_err(raise)?;
        Ok(PyBytes::new(py, &bytes))
    }
}

#[pyclass(frozen, module = "pyspatial._native")]
struct DepthStore(Arc<Store>);

#[pymethods]
impl DepthStore {
    #[staticmethod]
    fn of_files(paths: Vec<PathBuf>, channel: Option<String>) -> Self {
        Self(Arc::new(Store::Files { paths, channel }))
    }

    #[staticmethod]
    fn of_zip(archive: &Archive, members: Vec<usize>, channel: Option<String>) -> Self {
        Self(Arc::new(Store::Zip { archive: archive.0.clone(), members, channel }))
    }

    /// `load(index)` gives a float32 (H, W) array. It is called from the pool's threads.
    #[staticmethod]
    fn of_loader(load: Py<PyAny>) -> Self {
        Self(Arc::new(Store::Foreign(Box::new(move |index, map| {
            Python::attach(|py| {
                let mut copy = || -> PyResult<()> {
                    let array: PyReadonlyArray2<'_, f32> = load.bind(py).call1((index,))?.extract()?;
                    map.reshape(array.shape()[1], array.shape()[0]).map_err(raise)?;
                    map.z.copy_from_slice(rows(&array)?);
                    Ok(())
                };
                copy().map_err(|error| Error::invalid(error.value(py)))
            })
        }))))
    }

    fn read<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Raster<'py>> {
        read_one(py, |scratch, map| self.0.read(index, scratch, map))
    }

    /// Reads on all cores. A map that cannot be read is None.
    fn read_many<'py>(&self, py: Python<'py>, indices: Vec<usize>) -> PyResult<Vec<Option<Raster<'py>>>> {
        let read = |scratch: &mut Scratch, &index: &usize| {
            let mut map = DepthMap::default();
            self.0.read(index, scratch, &mut map).ok().map(|()| map)
        };
        let maps: Vec<_> =
            py.detach(|| pool().install(|| indices.par_iter().map_init(Scratch::default, read).collect()));
        maps.into_iter().map(|map| map.map(|map| into_raster(py, map)).transpose()).collect()
    }
}

/// Hand `&maps.0` to a pass in the core.
#[pyclass(frozen, module = "pyspatial._native")]
pub struct DepthMaps(pub depth::DepthMaps);

#[pymethods]
impl DepthMaps {
    #[new]
    #[pyo3(signature = (store, intrinsics, size, kind, scale, invalid, scene_range, offset = 0.0, bottom_first = false))]
    #[expect(clippy::too_many_arguments, reason = "they are a profile's keys")]
    fn new(
        store: &DepthStore,
        intrinsics: PyReadonlyArray2<'_, f64>,
        size: (usize, usize),
        kind: &str,
        scale: f32,
        invalid: Vec<f32>,
        scene_range: (f32, f32),
        offset: f32,
        bottom_first: bool,
    ) -> PyResult<Self> {
        let (near, far) = scene_range;
        let meaning = Meaning { kind: parse_kind(kind)?, scale, offset, bottom_first, invalid, near, far };
        let cameras = rows::<[f64; 4], _, _>(&intrinsics)?.iter().map(|&row| row.into()).collect();
        Ok(Self(depth::DepthMaps { store: store.0.clone(), meaning, cameras, size }))
    }

    fn read<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Raster<'py>> {
        require(index < self.0.cameras.len(), "the index of a map")?;
        read_one(py, |scratch, map| self.0.read(index, scratch, map).map(drop))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_PIXELS", pyspatial_core::MAX_PIXELS)?;
    module.add_class::<Archive>()?;
    module.add_class::<DepthMaps>()?;
    module.add_class::<DepthStore>()
}
