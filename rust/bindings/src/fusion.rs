//! Fusing depth into a cloud, and drawing it.

use numpy::{
    PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyspatial_core::fusion::{self, Picture, Unreadable, View};
use pyspatial_core::pose::{Pose, PoseRow};
use pyspatial_core::threads::pool;

use crate::arrays::{require, rows, rows_mut};
use crate::depth::DepthMaps;
use crate::running::run_watched;

fn poses_of(maps: &DepthMaps, world_from_cam: &PyReadonlyArray2<'_, f64>) -> PyResult<Vec<Pose>> {
    let poses: Vec<_> = rows(world_from_cam)?.iter().map(Pose::from_row).collect();
    require(poses.len() == maps.0.cameras.len(), "a pose for each map").map(|()| poses)
}

pub fn picture<'a>(rgb: &'a PyReadonlyArray3<'_, u8>) -> PyResult<Picture<'a>> {
    require(rgb.shape()[2] == 3 && !rgb.is_empty(), "an RGB picture with pixels")?;
    Ok(Picture { rgb: rows(rgb)?, size: (rgb.shape()[1], rgb.shape()[0]) })
}

#[pyclass(module = "pyspatial._native")]
struct Volume(fusion::Volume);

#[pymethods]
impl Volume {
    #[new]
    fn new(voxel: f64, far: f32, max_voxels: usize) -> Self {
        Self(fusion::Volume::new(voxel, far, max_voxels))
    }

    fn add(
        &mut self,
        maps: &DepthMaps,
        world_from_cam: PyReadonlyArray2<'_, f64>,
        first: usize,
        pictures: Vec<Option<PyReadonlyArray3<'_, u8>>>,
        advance: Py<PyAny>,
    ) -> PyResult<Vec<Unreadable>> {
        let poses = poses_of(maps, &world_from_cam)?;
        let pictures: Vec<_> =
            pictures.iter().map(|rgb| rgb.as_ref().map(picture).transpose()).collect::<PyResult<_>>()?;
        require(first + pictures.len() <= poses.len(), "a map for each picture")?;
        run_watched(world_from_cam.py(), &advance, |progress| self.0.add(&maps.0, &poses, first, &pictures, progress))
    }

    fn take_cloud(&mut self, py: Python<'_>) -> Cloud {
        Cloud(py.detach(|| pool().install(|| self.0.take_cloud())))
    }
}

#[pyclass(module = "pyspatial._native")]
struct Cloud(fusion::Cloud);

#[pymethods]
impl Cloud {
    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn drop_ghosts(
        &mut self,
        maps: &DepthMaps,
        world_from_cam: PyReadonlyArray2<'_, f64>,
        witnesses: Vec<usize>,
        far: f32,
        advance: Py<PyAny>,
    ) -> PyResult<()> {
        let poses = poses_of(maps, &world_from_cam)?;
        require(witnesses.iter().all(|&index| index < poses.len()), "indexes of maps")?;
        run_watched(world_from_cam.py(), &advance, |progress| {
            self.0.drop_ghosts(&maps.0, &poses, &witnesses, far, progress)
        })
    }

    fn copy_to(
        &self,
        mut positions: PyReadwriteArray2<'_, f32>,
        mut colours: PyReadwriteArray2<'_, u8>,
        mut first_map: PyReadwriteArray1<'_, u32>,
    ) -> PyResult<()> {
        let (positions, colours, first_map): (&mut [[f32; 3]], &mut [[u8; 3]], &mut [u32]) =
            (rows_mut(&mut positions)?, rows_mut(&mut colours)?, rows_mut(&mut first_map)?);
        require([positions.len(), colours.len(), first_map.len()] == [self.0.count(); 3], "a row a point")?;
        self.0.points().enumerate().for_each(|(row, point)| {
            (positions[row], colours[row], first_map[row]) = (point.position.into(), point.colour, point.first_map);
        });
        Ok(())
    }

    fn render(
        &self,
        intrinsics: [f64; 4],
        world_from_cam: PoseRow,
        far: f32,
        last_map: u32,
        background: [u8; 3],
        mut out: PyReadwriteArray3<'_, u8>,
    ) -> PyResult<()> {
        let (py, size) = (out.py(), (out.shape()[1], out.shape()[0]));
        require(out.shape()[2] == 3 && !out.is_empty(), "an RGB picture with pixels")?;
        let (camera, world_from_cam, rgb) = (intrinsics.into(), Pose::from_row(&world_from_cam), rows_mut(&mut out)?);
        py.detach(|| self.0.render(&View { camera, size, world_from_cam, far, background }, last_map, rgb));
        Ok(())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Cloud>()?;
    module.add_class::<Volume>()
}
