//! The whole-dataset sweep, and the scoring of rival readings.

use glam::{DMat3, DVec3};
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyspatial_core::consistency::{self, Evidence, Pair, Reading, Step};
use pyspatial_core::depth::Kind;
use pyspatial_core::pose::Pose;
use pyspatial_core::threads::pool;
use rayon::prelude::*;

use crate::arrays::{require, rows};
use crate::depth::{DepthMaps, parse_kind};
use crate::running::run_watched;

/// A row of figures for each step, in the order of `capture.sweep.Sweep`'s fields, and why maps were unreadable.
type Swept<'py> = (Bound<'py, PyArray2<f64>>, Vec<(usize, String)>);

#[pyfunction]
fn sweep<'py>(
    maps: &DepthMaps,
    world_from_cam: PyReadonlyArray2<'py, f64>,
    steps: PyReadonlyArray2<'py, i64>,
    advance: Py<PyAny>,
) -> PyResult<Swept<'py>> {
    let py = steps.py();
    let poses: Vec<_> = rows(&world_from_cam)?.iter().map(Pose::from_row).collect();
    let steps: Vec<_> = rows::<[i64; 2], _, _>(&steps)?
        .iter()
        .map(|&[map, partner]| Step { map: map as usize, partner: partner.try_into().ok() })
        .collect();
    require(poses.len() == maps.0.cameras.len(), "a pose for each map")?;
    require(
        steps.iter().all(|step| step.map.max(step.partner.unwrap_or(0)) < poses.len()),
        "indexes of maps",
    )?;

    let measured =
        run_watched(py, &advance, |progress| consistency::sweep(&maps.0, &poses, &steps, progress))?;
    let (mut figures, mut unreadable) = (Vec::new(), Vec::new());
    for (step, measured) in steps.iter().zip(measured) {
        figures
            .extend(measured.agreement.map_or([f64::NAN; 2], |pair| [pair.error.into(), pair.pixels.into()]));
        figures.extend(match measured.quality {
            Ok(q) => [
                q.scene_pixels.into(),
                q.scene_nearest.into(),
                q.viewmodel_pixels.into(),
                q.viewmodel_nearest.into(),
                q.viewmodel_farthest.into(),
                q.fingerprint.into(),
            ],
            Err(cause) => {
                unreadable.push((step.map, cause));
                [f64::NAN; 6]
            }
        });
    }
    Ok((PyArray1::from_vec(py, figures).reshape([steps.len(), 8])?, unreadable))
}

/// For each pair: (N, 3) points, the map that they are looked for in, and the unmoved error.
type Pairs<'py> = Vec<(PyReadonlyArray2<'py, f32>, PyReadonlyArray2<'py, f32>, f32)>;

fn evidence<'a>(pairs: &'a Pairs<'_>) -> PyResult<Evidence<'a>> {
    require(
        !pairs.is_empty() && pairs.iter().all(|pair| pair.1.shape() == pairs[0].1.shape()),
        "maps of one size",
    )?;
    let (height, width) = (pairs[0].1.shape()[0], pairs[0].1.shape()[1]);
    require(width * height > 0, "maps with pixels")?;
    let pair = |(points, target, unmoved_error): &'a (_, _, f32)| {
        Ok(Pair { points: rows(points)?, target: rows(target)?, unmoved_error: *unmoved_error })
    };
    Ok(Evidence { pairs: pairs.iter().map(pair).collect::<PyResult<_>>()?, width, height })
}

fn reading(b_from_a: &[[f64; 4]; 3], cameras: &[[f64; 4]; 2], kind: Kind, scale: f64) -> Reading {
    let column = |c: usize| DVec3::from_array(b_from_a.map(|row| row[c]));
    let rotation = DMat3::from_cols(column(0), column(1), column(2));
    Reading { rotation, translation: column(3) * scale, cameras: cameras.map(Into::into), kind }
}

/// The summed gain of each of R motions, (R, pairs, 3, 4), with its translations times each of `scales`.
#[pyfunction]
fn total_gains<'py>(
    pairs: Pairs<'py>,
    b_from_a: PyReadonlyArrayDyn<'py, f64>,
    cameras: PyReadonlyArrayDyn<'py, f64>,
    kind: &str,
    scales: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, evidence, kind) = (scales.py(), evidence(&pairs)?, parse_kind(kind)?);
    let (motions, cameras, scales): (_, _, &[f64]) = (rows(&b_from_a)?, rows(&cameras)?, rows(&scales)?);
    require(
        cameras.len() == pairs.len() && motions.len() % pairs.len() == 0,
        "cameras and motions for each pair",
    )?;
    let count = motions.len() / pairs.len();
    let total = |index: usize| {
        let (motions, scale) =
            (&motions[index / scales.len() * cameras.len()..], scales[index % scales.len()]);
        let mut sum = 0.0;
        for (pair, (motion, cameras)) in motions.iter().zip(cameras).enumerate() {
            let reading = reading(motion, cameras, kind, scale);
            evidence.judge(pair, &reading, |_, gains| sum += f64::from(gains.iter().sum::<f32>()));
        }
        sum
    };
    let totals =
        py.detach(|| pool().install(|| (0..count * scales.len()).into_par_iter().map(total).collect()));
    PyArray1::from_vec(py, totals).reshape([count, scales.len()])
}

type PerPoint<'py> = Bound<'py, PyArray1<f32>>;

/// Each point's error and gain under one motion, (pairs, 3, 4).
#[pyfunction]
fn point_gains<'py>(
    pairs: Pairs<'py>,
    b_from_a: PyReadonlyArrayDyn<'py, f64>,
    cameras: PyReadonlyArrayDyn<'py, f64>,
    kind: &str,
    scale: f64,
) -> PyResult<(PerPoint<'py>, PerPoint<'py>)> {
    let (py, evidence, kind) = (cameras.py(), evidence(&pairs)?, parse_kind(kind)?);
    let (motions, cameras) = (rows(&b_from_a)?, rows(&cameras)?);
    require(
        cameras.len() == pairs.len() && motions.len() == pairs.len(),
        "cameras and a motion for each pair",
    )?;
    let (mut all_errors, mut all_gains) = (Vec::new(), Vec::new());
    for (pair, (motion, cameras)) in motions.iter().zip(cameras).enumerate() {
        evidence.judge(pair, &reading(motion, cameras, kind, scale), |errors, gains| {
            all_errors.extend(errors);
            all_gains.extend(gains);
        });
    }
    Ok((PyArray1::from_vec(py, all_errors), PyArray1::from_vec(py, all_gains)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(point_gains, module)?)?;
    module.add_function(wrap_pyfunction!(sweep, module)?)?;
    module.add_function(wrap_pyfunction!(total_gains, module)?)
}
