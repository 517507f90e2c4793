"""One estimate against one target: its figures, findings and plots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyspatial.figures import Figure, Lines, Paths, Table
from pyspatial.findings import Finding, Report
from pyspatial.geometry.poses import invert, pose_to_matrix, relative, rotation_angle
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Poses
from pyspatial.scoring import all_pairs, drift, metrics
from pyspatial.scoring.conventions import OTHER_ORDER, Correction, find_corrections
from pyspatial.scoring.metrics import Align, Scores
from pyspatial.scoring.pairing import Pairs, tracked_in_order
from pyspatial.scoring.runs import Runs
from pyspatial.thresholds import LEAST_COVERAGE, TILTED_RATIO

_AMPLE_COVERAGE = 0.9
MOST_CAMERAS = 1000
"""All pairs of more cameras cost more than the rest of the job, so they have to be asked for."""

_SLAM = metrics.ATE | metrics.RPE | drift.DEFINITIONS
_COVERAGE = {"coverage": "the share of the target's poses that are paired, or lie between pairs and close to one"}


def score_runs(runs: Runs, align: Align, distances: Sequence[float], every_pair: bool, correct: bool) -> Report:
    pairs, lacking, findings = runs.pair(), runs.without_rotations, []
    corrections = [] if lacking else find_corrections(pairs.target, pairs.estimate, runs.in_one_frame)
    if len(reordered := [found for each in corrections if (found := _reordered(runs, each))]) == 1:
        runs, finding = reordered[0]
        pairs, findings = runs.pair(), [finding]
        corrections = find_corrections(pairs.target, pairs.estimate, runs.in_one_frame)
    paths = runs.in_one_frame(pairs.target, pairs.estimate)
    whole_target = runs.target.trajectory.world_from_cam
    drawn = runs.in_one_frame(whole_target, pairs.estimate)[0]
    details: dict[str, object] = {"align": align, "paired_by": pairs.by} | _settings(runs, pairs)
    findings += _pairing_findings(runs, pairs)
    if corrections:
        corrected = corrections[0].apply(pairs.target, pairs.estimate, runs.in_one_frame)
        if corrections[0].axes != 0:
            details["constant_turn_deg"] = corrections[0].turn_deg
        if correct:
            paths, details["corrected"] = corrected, f"the {corrections[0].side} {corrections[0].describe()}"
            drawn = corrections[0].apply(whole_target, pairs.estimate, runs.in_one_frame)[0]
        else:
            findings.append(_misread(runs, pairs, corrections, _gain(paths, corrected, align)))

    target, estimate, scores = metrics.settled(paths[0][None]), metrics.settled(paths[1][None]), Scores()
    metrics.add_cami2v(scores, metrics.from_start(target), metrics.from_start(estimate))
    aligned = metrics.add_ate_and_rpe(scores, target, estimate, align)[0]
    drift.add_drift(scores, target[0], aligned, distances)
    if unscaled := scores.reasons.get(0, {}).get("scale"):
        scores.leave_out(["drift_trans_percent"], unscaled)
    if every_pair or len(aligned) <= MOST_CAMERAS:
        all_pairs.add_all_pairs(scores, target[0], estimate[0])
    else:
        scores.leave_out(all_pairs.DEFINITIONS, f"there are over {MOST_CAMERAS:,} cameras (see --all-pairs)")
    if lacking:
        scores.leave_out(
            [name for name in scores.values if name not in metrics.ATE], f"the {lacking} has positions alone"
        )
    if align == "yaw":
        findings += _tilt(runs, target, estimate, scores)

    groups = _in_order_of_use(runs.target.trajectory)
    definitions = {name: text for group in groups for name, text in group.items() if name in scores.values}
    values = {name: None if np.isnan(value := scores.values[name][0]) else float(value) for name in definitions}
    details |= {"undefined": scores.reasons.get(0, {}), "definitions": definitions | _COVERAGE}
    leading = {name: value for name, value in values.items() if name in groups[0] and value is not None}
    figures = partial(_draw, runs, pairs, leading, drawn, target[0], aligned, align)
    values |= {"coverage": pairs.coverage, **pairs.counts}
    return Report(runs.estimate.path, "score", values, findings, details, figures)


def _in_order_of_use(target: Trajectory) -> list[dict[str, str]]:
    """A reconstruction names its images, a video's cameras have intrinsics, and a SLAM run has neither."""
    if target.image:
        return [all_pairs.DEFINITIONS, _SLAM, metrics.CAMI2V]
    if target.cameras.intrinsics is not None:
        return [metrics.CAMI2V, _SLAM, all_pairs.DEFINITIONS]
    return [_SLAM, all_pairs.DEFINITIONS, metrics.CAMI2V]


def _settings(runs: Runs, pairs: Pairs) -> dict[str, object]:
    """What was done to the stored poses, which a published figure has to state."""
    frames = {"target_frame": runs.target.frame, "estimate_frame": runs.estimate.frame} if runs.rig else {}
    clock = {"max_diff_s": runs.max_diff_s, "time_offset_s": runs.offset_s or None} if pairs.by == "stamp" else {}
    return {name: value for name, value in {**frames, **clock}.items() if value is not None}


def _pairing_findings(runs: Runs, pairs: Pairs) -> Iterator[Finding]:
    if pairs.coverage < LEAST_COVERAGE:
        remedy = pairs.by == "stamp" and runs.wider_max_diff(_AMPLE_COVERAGE)
        message = (
            f"{runs.estimate.path}: its {len(pairs.target):,} pairs cover {pairs.coverage:.1%} of {runs.target.path}, "
            f"and the figures say nothing of the rest. {remedy or 'Compare them only with those of the same part.'}"
        )
        yield Finding("low-coverage", "warning", message)
    if pairs.by == "frame" and pairs.counts["unpaired_target"] + pairs.counts["unpaired_estimate"]:
        message = (
            f"{runs.estimate.path}: does not have the target's frames. Check that equal numbers mean equal moments."
        )
        yield Finding("unpaired-frames", "warning", message)


def _reordered(runs: Runs, correction: Correction) -> tuple[Runs, Finding] | None:
    """Where a file does not state its quaternions' order, the order that the other path shows replaces the guess."""
    run = runs.target if correction.side == "target" else runs.estimate
    if correction.change != OTHER_ORDER.get(run.assumed_format or ""):
        return None
    poses = correction.of_side(run.trajectory.world_from_cam)
    changed = replace(run, trajectory=replace(run.trajectory, world_from_cam=poses))
    writer, format = ("VINS", "euroc") if run.assumed_format == "tum" else ("ORB-SLAM3", "tum")
    message = (
        f"{run.path}: names no columns, and fits far better {correction.change}, as {writer} writes them. "
        f"It was scored so. Give --{correction.side}-format {format} to say so, or {run.assumed_format} to keep them."
    )
    runs = replace(runs, target=changed) if correction.side == "target" else replace(runs, estimate=changed)
    return runs, Finding(f"{correction.side}-misread", "warning", message, cause="convention")


def _gain(stored: tuple[Poses, Poses], corrected: tuple[Poses, Poses], align: Align) -> str:
    before, after = Scores(), Scores()
    for scores, (target, estimate) in ((before, stored), (after, corrected)):
        metrics.add_ate_and_rpe(scores, target[None], estimate[None], align)
    falls = [
        f"{name} falls from {before.values[name][0]:.3g} to {after.values[name][0]:.3g}"
        for name in ("rpe_rot_rmse_deg", "rpe_trans_rmse")
        if after.values[name][0] < 0.9 * before.values[name][0]
    ]
    return f": {', and '.join(falls)}" if falls else ""


def _misread(runs: Runs, pairs: Pairs, corrections: list[Correction], gain: str) -> Finding:
    correction, *twins = corrections
    run = runs.target if correction.side == "target" else runs.estimate
    message = f"{run.path}: fits far better {correction.describe()}{gain}."
    for twin in twins:
        message += f" The {twin.side} fits as well {twin.describe()}, so the fault may be either's."
    if not correction.change and runs.rig is None:
        message += " If these are the poses of two sensors, such as an IMU and a camera, give --calibration."
    elif not correction.change:
        for frame in runs.frames:
            remounted = replace(runs, estimate=replace(runs.estimate, frame=frame))
            if not find_corrections(pairs.target, pairs.estimate, remounted.in_one_frame):
                message += f" The calibration explains that under --estimate-frame {frame}."
                break
    message += " --correct scores it as described."
    if correction.axes is None and not correction.change:
        return Finding("constant-turn", "warning", message, cause="mount")
    return Finding(f"{correction.side}-misread", "warning", message, cause="convention")


def _tilt(runs: Runs, target: Poses, estimate: Poses, scores: Scores) -> Iterator[Finding]:
    aligned = metrics.add_ate_and_rpe(rigid := Scores(), target, estimate, "se3")
    ate, least = scores.values["ate_rmse"][0], rigid.values["ate_rmse"][0]
    if ate > TILTED_RATIO * least + metrics.STILL:
        target_from_estimate = pose_to_matrix(relative(invert(aligned[0, 0]), invert(estimate[0, 0])))
        tilt_deg = np.degrees(np.arccos(target_from_estimate[2, 2].clip(-1, 1)))
        message = (
            f"{runs.estimate.path}: its world's z axis is {tilt_deg:.1f}° from the target's, and --align yaw takes "
            f"both for up. Under --align se3, ate_rmse is {least:.3g}, not {ate:.3g}."
        )
        yield Finding("tilted-world", "warning", message)


def _draw(
    runs: Runs,
    pairs: Pairs,
    leading: dict[str, float],
    whole_target: Poses,
    target: Poses,
    aligned: Poses,
    align: Align,
) -> Iterator[Figure]:
    yield Table("Scores", ["figure", "value"], [[*row] for row in (leading | {"coverage": pairs.coverage}).items()])
    stored = runs.target.trajectory
    key = stored.frame if stored.timestamp_ns is None else stored.timestamp_ns
    clock, x_label = (key, "frame") if key is stored.frame else ((key - key.min()) / NS_PER_S, "time (s)")
    drawn = whole_target[tracked_in_order(stored, key)]
    yield Paths(f"Paths, alignment {align}", {"target": drawn, "estimate": aligned})
    errors = {("Position error", "distance"): np.linalg.norm(target[:, :3] - aligned[:, :3], axis=1)}
    if not runs.without_rotations:
        errors["Rotation error", "degrees"] = np.degrees(rotation_angle(relative(target, aligned)))
    # The target's ends keep the stretches that were not scored in view.
    along = np.concatenate([[clock.min()], clock[pairs.target_rows], [clock.max()]])
    for (title, unit), error in errors.items():
        curve = along, np.pad(error, 1, constant_values=np.nan)
        yield Lines(title, x_label, unit, {"estimate": curve})
