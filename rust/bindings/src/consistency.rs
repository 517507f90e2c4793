//! The whole-dataset sweep, the scoring of hypotheses, and the calibration's normal equations.

use glam::{DMat3, DVec3};
use numpy::{
    PyArray1, PyArray2, PyArray3, PyArrayMethods, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyspatial_core::consistency::{self, Motion, PARAMETERS, Pair, Problem, Seen, Step, StoredMap};
use pyspatial_core::pose::Pose;
use pyspatial_core::threads::fill_chunks;

use crate::arrays::{require, rows};
use crate::depth::{DepthMaps, parse_kind};
use crate::running::run_watched;
use crate::stereo::{LensNumbers, lens};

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
    require(steps.iter().all(|step| step.map.max(step.partner.unwrap_or(0)) < poses.len()), "indexes of maps")?;

    let measured = run_watched(py, &advance, |progress| consistency::sweep(&maps.0, &poses, &steps, progress))?;
    let (mut figures, mut unreadable) = (Vec::new(), Vec::new());
    for (step, measured) in steps.iter().zip(measured) {
        figures.extend(measured.agreement.map_or([f64::NAN; 2], |pair| [pair.error.into(), pair.pixels.into()]));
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

/// For each pair: (N, 3) points, the stored map or the (N, 2) tracks that show them, and the unmoved error.
type Pairs<'py> = Vec<(PyReadonlyArray2<'py, f32>, PyReadonlyArray2<'py, f32>, f32)>;
type Matrix3x4 = [[f64; 4]; 3];

/// Without a `kind` of depth, the pairs hold tracks.
fn borrow_pairs<'a>(pairs: &'a Pairs<'_>, kind: Option<&str>) -> PyResult<Vec<Pair<'a>>> {
    let kind = kind.map(parse_kind).transpose()?;
    require(!pairs.is_empty(), "a pair")?;
    let mut borrowed = Vec::new();
    for (points, seen, unmoved_error) in pairs {
        let (points, height, width) = (rows(points)?, seen.shape()[0], seen.shape()[1]);
        require(kind.is_some() || (height, width) == (points.len(), 2), "a track for each point")?;
        let seen = match kind {
            Some(kind) => Seen::Depth(StoredMap { values: rows(seen)?, width, height, kind }),
            None => Seen::Tracks(rows(seen)?),
        };
        borrowed.push(Pair { points, seen, unmoved_error: *unmoved_error });
    }
    Ok(borrowed)
}

fn judge_all(
    pairs: &[Pair<'_>],
    b_from_a: &[Matrix3x4],
    cameras: &[[[f64; 4]; 2]],
    scale: f64,
    mut each: impl FnMut(&[f32], &[f32]),
) {
    for (pair, (b_from_a, cameras)) in pairs.iter().zip(b_from_a.iter().zip(cameras)) {
        pair.judge(&motion(b_from_a, scale, cameras), &mut each);
    }
}

fn motion(b_from_a: &Matrix3x4, scale: f64, cameras: &[[f64; 4]; 2]) -> Motion {
    let column = |c: usize| DVec3::from_array(b_from_a.map(|row| row[c]));
    let rotation = DMat3::from_cols(column(0), column(1), column(2));
    Motion { rotation, translation: column(3) * scale, cameras: cameras.map(Into::into) }
}

/// The summed gain of each of R motions, (R, pairs, 3, 4), with its translations times each of its (R, S) scales.
#[pyfunction]
fn total_gains<'py>(
    pairs: Pairs<'py>,
    kind: Option<&str>,
    b_from_a: PyReadonlyArrayDyn<'py, f64>,
    cameras: PyReadonlyArrayDyn<'py, f64>,
    scales: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, pairs, shape) = (scales.py(), borrow_pairs(&pairs, kind)?, [scales.shape()[0], scales.shape()[1]]);
    let (motions, cameras, scales): (&[Matrix3x4], _, &[f64]) = (rows(&b_from_a)?, rows(&cameras)?, rows(&scales)?);
    require(cameras.len() == pairs.len() && motions.len() == shape[0] * pairs.len(), "a motion for each pair")?;
    let mut totals = vec![0.0; scales.len()];
    py.detach(|| {
        fill_chunks(&mut totals, 16, |offset, totals| {
            for (index, total) in (offset..).zip(totals) {
                let add = |_: &[f32], gains: &[f32]| *total += f64::from(gains.iter().sum::<f32>());
                judge_all(&pairs, &motions[index / shape[1] * pairs.len()..], cameras, scales[index], add);
            }
        });
    });
    PyArray1::from_vec(py, totals).reshape(shape)
}

type PerPoint<'py> = Bound<'py, PyArray1<f32>>;

/// Each point's error and gain under one motion, (pairs, 3, 4).
#[pyfunction]
fn point_gains<'py>(
    pairs: Pairs<'py>,
    kind: Option<&str>,
    b_from_a: PyReadonlyArrayDyn<'py, f64>,
    cameras: PyReadonlyArrayDyn<'py, f64>,
    scale: f64,
) -> PyResult<(PerPoint<'py>, PerPoint<'py>)> {
    let (py, pairs) = (cameras.py(), borrow_pairs(&pairs, kind)?);
    let (motions, cameras) = (rows(&b_from_a)?, rows(&cameras)?);
    require(cameras.len() == pairs.len() && motions.len() == pairs.len(), "a motion for each pair")?;
    let (mut all_errors, mut all_gains) = (Vec::new(), Vec::new());
    judge_all(&pairs, motions, cameras, scale, |errors, gains| {
        all_errors.extend(errors);
        all_gains.extend(gains);
    });
    Ok((PyArray1::from_vec(py, all_errors), PyArray1::from_vec(py, all_gains)))
}

/// Each point's error, and each pair's `Σ w [J r]ᵀ [J r]`.
///
/// `depth_terms` has each pair's relative scale and offset. `lenses` is empty for pinholes, and else has each pair's
/// lens at a focal length of 1, and the same with `K1_STEP` added to k1.
#[pyfunction]
fn normal_equations<'py>(
    pairs: Pairs<'py>,
    kind: Option<&str>,
    b_from_a: PyReadonlyArrayDyn<'py, f64>,
    cameras: PyReadonlyArrayDyn<'py, f64>,
    depth_terms: PyReadonlyArray2<'py, f64>,
    lenses: Vec<[LensNumbers; 2]>,
    resolution: f32,
) -> PyResult<(Vec<PerPoint<'py>>, Bound<'py, PyArray3<f64>>)> {
    const SIDE: usize = PARAMETERS + 1;
    let (py, pairs) = (cameras.py(), borrow_pairs(&pairs, kind)?);
    let (motions, cameras, terms) = (rows(&b_from_a)?, rows(&cameras)?, rows::<[f64; 2], _, _>(&depth_terms)?);
    require([motions.len(), cameras.len(), terms.len()] == [pairs.len(); 3], "a motion for each pair")?;
    let lenses =
        lenses.into_iter().map(|[plain, bent]| Ok([lens(plain)?, lens(bent)?])).collect::<PyResult<Vec<_>>>()?;
    let mut results: Vec<_> = pairs.iter().map(|pair| (vec![0.0; pair.points.len()], Default::default())).collect();
    py.detach(|| {
        fill_chunks(&mut results, 4, |first, results| {
            for (i, (errors, sums)) in (first..).zip(results) {
                let (Pair { points, seen, .. }, [relative_scale, offset]) = (pairs[i], terms[i]);
                let (motion, distortion) = (motion(&motions[i], 1.0, &cameras[i]), lenses.get(i).copied());
                *sums =
                    Problem { points, seen, motion, distortion, relative_scale, offset, resolution }.linearise(errors);
            }
        });
    });
    let sums = results.iter().flat_map(|(_, sums)| sums).flat_map(|row| &row[..SIDE]).map(|&sum| f64::from(sum));
    let sums = PyArray1::from_iter(py, sums).reshape([pairs.len(), SIDE, SIDE])?;
    Ok((results.into_iter().map(|(errors, _)| PyArray1::from_vec(py, errors)).collect(), sums))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("K1_STEP", consistency::K1_STEP)?;
    module.add_function(wrap_pyfunction!(normal_equations, module)?)?;
    module.add_function(wrap_pyfunction!(point_gains, module)?)?;
    module.add_function(wrap_pyfunction!(sweep, module)?)?;
    module.add_function(wrap_pyfunction!(total_gains, module)?)
}
