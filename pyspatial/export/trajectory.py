"""One trajectory from format to format, and what is lost on the way."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError, InputError
from pyspatial.figures import Paths
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats import colmap, controls, spatialvid
from pyspatial.formats.euroc import write_euroc
from pyspatial.formats.format import Located
from pyspatial.formats.kitti import write_kitti
from pyspatial.formats.neoverse import write_neoverse
from pyspatial.formats.nerfstudio import write_nerfstudio
from pyspatial.formats.opening import require_profile
from pyspatial.formats.realestate10k import write_realestate10k
from pyspatial.formats.trajectories import elapsed_frames, locate_trajectory, read_trajectory, require_one_camera
from pyspatial.formats.tum import write_tum
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.geometry.time import frame_times_ns
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import Origin, refuse_overlap, whole_file, whole_folder
from pyspatial.schema import NS_PER_S, StrPath

CLOCK, FRAMES, NAMES = "timestamps", "frame numbers", "image names"
INTRINSICS, SIZE, DISTORTION = "intrinsics", "the image size", "distortion"
FLAG, GAPS = "the non_trainable flag", "lost poses"


class Writer(NamedTuple):
    write: Callable[[Trajectory, Path], None]
    holds: Collection[str]
    files: Collection[str] = ()
    """Of a format that is a folder."""
    usual_name: str | None = None
    """For a file whose name the format fixes, so that the destination may be its folder."""
    suffix: str = ""
    models: Mapping[str, int] | None = None
    """Where it holds only some lenses: those, with the number of coefficients of each."""


def _write_parquet(trajectory: Trajectory, path: Path) -> None:
    from pyspatial.formats.parquet import write_pose_parquet
    from pyspatial.model.pose_table import pose_table

    write_pose_parquet(pose_table([trajectory]), path)


_CAMERA = (NAMES, INTRINSICS, SIZE, DISTORTION, FLAG)
_OPENCV = {"radtan": 5, "kannala_brandt": 4}
WRITERS = {
    "tum": Writer(write_tum, (CLOCK, FLAG), suffix=".txt"),
    "kitti": Writer(write_kitti, (FLAG, GAPS), suffix=".txt"),
    "euroc": Writer(write_euroc, (CLOCK, FLAG), suffix=".csv"),
    "colmap": Writer(colmap.write_colmap, _CAMERA, files=colmap.FILES, models=_OPENCV | {"rational": 8}),
    "nerfstudio": Writer(write_nerfstudio, _CAMERA, usual_name=controls.TRANSFORMS, models=_OPENCV),
    "realestate10k": Writer(write_realestate10k, (CLOCK, INTRINSICS, FLAG), suffix=".txt"),
    "spatialvid": Writer(spatialvid.write_clip, (FRAMES, INTRINSICS), files=spatialvid.CLIP_FILES),
    "parquet": Writer(_write_parquet, (*_CAMERA, CLOCK, FRAMES, GAPS), suffix=".parquet"),
    "controls": Writer(controls.write_controls, (FRAMES, INTRINSICS, SIZE, FLAG, GAPS), usual_name=controls.TRANSFORMS),
    "neoverse": Writer(write_neoverse, (FRAMES,), suffix=".npz"),
}


def convert_trajectory(
    source: Path, destination: Path, *, to: str, format: str | None, overwrite: bool, **options: Any
) -> Report:
    """`options` are those of `read_trajectory`."""
    target, located = WRITERS[to], locate_trajectory(source, format, options["time_unit"])
    if target.usual_name and destination.suffix.lower() != ".json":
        destination /= target.usual_name
    for read in _inputs(source, located, options["times"]):
        refuse_overlap(read, destination)
    whole = read_trajectory(located, **options, in_pixels=SIZE in target.holds)
    if NAMES not in target.holds:
        require_one_camera(whole, source)
    if whole.non_trainable and FLAG not in target.holds:
        raise InputError(
            f"{source}: is marked non_trainable, and {to}, which models read, has no place for the mark. "
            f"Choose from {', '.join(name for name, other in WRITERS.items() if FLAG in other.holds)}.",
            "non-trainable",
        )
    lost = np.isnan(whole.world_from_cam).any(axis=1)
    if lost.all():
        raise DataError(f"{source}: every pose is lost (not finite). Check the tracker's output.", "no-poses")
    kept = whole if GAPS in target.holds or not lost.any() else whole.take(np.flatnonzero(~lost))

    if to in ("spatialvid", "neoverse") and len(back := np.flatnonzero(np.diff(kept.frame) <= 0)):
        raise DataError(
            f"{source}: frame {kept.frame[back[0] + 1]} follows frame {kept.frame[back[0]]}, and {to} needs them to "
            "increase. Sort the rows, and drop the repeats.",
            "out-of-order",
        )

    kept, refitted = _in_models(kept, target.models, to)
    origin = Origin("convert", source, overwrite=overwrite)
    with whole_folder(destination, target.files, origin) if target.files else whole_file(destination, origin) as draft:
        target.write(kept, draft)

    findings = [*_unused_options(whole, options), *refitted, *_losses(kept, to), *_stand_ins(kept, to)]
    if lost.any():
        frames, fate = whole.frame[lost].tolist(), "written as such" if GAPS in target.holds else "left out"
        findings.append(
            Finding("lost-pose", "warning", f"Frames {name_some(frames)} have no pose, and are {fate}.", frames)
        )
    clock = kept.timestamp_ns
    return Report(
        source,
        "conversion",
        details={
            "from": located.format,
            "to": to,
            "destination": str(destination),
            "non_trainable": whole.non_trainable,
        },
        metrics={
            "poses": len(kept),
            "duration_s": None if clock is None else (int(clock.max()) - int(clock.min())) / NS_PER_S,
            "path_length": kept.length,
        },
        findings=findings,
        figures=lambda: [Paths("Camera path", {source.name: kept.world_from_cam})],
    )


def _in_models(trajectory: Trajectory, models: Mapping[str, int] | None, to: str) -> tuple[Trajectory, list[Finding]]:
    """With its lenses refitted, if the format lacks their model."""
    cameras = trajectory.cameras
    if models is None or cameras.model in models or cameras.distortion is None or cameras.intrinsics is None:
        return trajectory, []
    if cameras.size is None:
        raise InputError(f"{to} lacks the model {cameras.model}, and a refit needs --size WxH.", "missing-size")
    from pyspatial.formats.calibration.refit import refit, refit_finding

    numbers = np.hstack([cameras.intrinsics, cameras.size, cameras.distortion])
    _, rows, of_frame = np.unique(numbers, axis=0, return_index=True, return_inverse=True)
    lenses = [lens for row in rows if (lens := cameras.at(row))]
    model = refit(lenses[0], models).camera.model
    fits = [refit(lens, {model: models[model]}) for lens in lenses]
    intrinsics, distortion = (
        np.array([fit.camera.intrinsics for fit in fits]),
        np.array([fit.camera.distortion for fit in fits]),
    )
    refitted = Cameras(intrinsics, cameras.size[rows], model, distortion).take(of_frame.ravel())
    finding = refit_finding(max(fits, key=lambda fit: fit.max_px), f"{to} cannot take the model {cameras.model}")
    return replace(trajectory, cameras=refitted), [finding]


def _inputs(source: Path, located: Located, times: StrPath | None) -> Iterator[Path]:
    yield from (source, located.path)
    if located.format == "colmap":
        yield from (located.path.with_stem(stem) for stem in ("cameras", "points3D"))
    if located.format == "dataset" and source.is_file():
        profile = require_profile(source)
        for patterns in (profile.poses.path, profile.intrinsics.path, profile.depth.index, profile.colour.index):
            yield from profile.find(patterns)
    if times is not None:
        yield Path(times)


def _losses(trajectory: Trajectory, to: str) -> Iterator[Finding]:
    holds, clock = WRITERS[to].holds, trajectory.timestamp_ns
    # Frame numbers go where a clock or image names would, and a clock tells frames apart as well.
    numbered = CLOCK in holds or (NAMES in holds and trajectory.image is None)
    has = {
        CLOCK: clock is not None,
        FRAMES: not numbered and not np.array_equal(trajectory.frame, np.arange(len(trajectory))),
        NAMES: trajectory.image is not None,
        "the names of depth maps or masks": bool(trajectory.files),
        INTRINSICS: trajectory.cameras.intrinsics is not None,
        SIZE: trajectory.cameras.size is not None,
        DISTORTION: trajectory.cameras.distortion is not None,
    }
    if trajectory.applied_transform and to != "nerfstudio":
        matrix = np.reshape(trajectory.applied_transform, (3, 4)).tolist()
        message = (
            f"The poses stay in the source's world. Its applied_transform, {matrix}, which leads there from the "
            f"world of the reconstruction that it was made from, has no place in {to}."
        )
        yield Finding("not-held", "warning", message)
    if dropped := [what for what, present in has.items() if present and what not in holds]:
        yield Finding("not-held", "warning", f"Lost in the {to} output, which cannot hold them: {', '.join(dropped)}.")
    if trajectory.cameras.model and trajectory.cameras.distortion is None:
        message = f"The coefficients of the camera model {trajectory.cameras.model} are not read, and are lost."
        yield Finding("not-held", "warning", message)
    if to == "realestate10k" and clock is not None and (clock % 1000).any():
        yield Finding("not-held", "warning", "realestate10k holds microseconds, so the timestamps are rounded.")
    if to == "neoverse" and trajectory.frame[0]:
        yield Finding("not-held", "warning", f"neoverse starts at 0, so frames are counted from {trajectory.frame[0]}.")
    if to == "neoverse" and not np.allclose(pose_to_matrix(trajectory.world_from_cam[0]), np.eye(4)):
        yield Finding("not-held", "info", "NeoVerse's world is the first camera, so the poses are relative to it.")
    if to == "colmap" and (spaced := [name for name in trajectory.image or () if " " in name]):
        message = f"COLMAP reads a name only up to its first space. Rename {name_some(spaced, 3)}."
        yield Finding("not-held", "warning", message)
    if to == "spatialvid" and (reach := np.abs(trajectory.world_from_cam[:, :3]).max()) > 1e3:
        message = f"spatialvid holds float32, which rounds positions this far out by up to {reach * 2**-23:.1g}."
        yield Finding("not-held", "warning", message)
    if trajectory.non_trainable:
        message = "The source is marked non_trainable, and so is the output. Do not train or evaluate a model on it."
        yield Finding("non-trainable", "warning", message)


def _stand_ins(trajectory: Trajectory, to: str) -> Iterator[Finding]:
    holds = () if to == "parquet" else WRITERS[to].holds
    if trajectory.timestamp_ns is None and CLOCK in holds:
        message = "The source has no clock, so the frame number is the time. Give --fps or --times for a real one."
        yield Finding("no-clock", "info", message)
    if trajectory.image is None and NAMES in holds:
        yield Finding("no-image-names", "info", "The source names no images, so they are named by frame number.")
    if trajectory.cameras.intrinsics is None and INTRINSICS in holds:
        message = "The source has no intrinsics, so neither has the output. Give --intrinsics and --size."
        yield Finding("no-intrinsics", "warning", message)


def _unused_options(trajectory: Trajectory, options: Mapping[str, Any]) -> Iterator[Finding]:
    fps = options["fps"]
    values = {
        "--fps": (fps and frame_times_ns(elapsed_frames(trajectory), fps), trajectory.timestamp_ns),
        "--size": (options["size"], trajectory.cameras.size),
        "--intrinsics": (options["intrinsics"], trajectory.cameras.intrinsics),
    }
    for option, (given, used) in values.items():
        if given is not None and used is not None and not np.allclose(used, given, 1e-9, 0.51):
            yield Finding("option-unused", "warning", f"{option} was not used, as the source has values of its own.")
