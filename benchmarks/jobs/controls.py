"""Building controls, Plücker rays, warping and scoring."""

import importlib.util
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import pyspatial
from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture
from benchmarks.jobs.video import transcoding
from benchmarks.peers import controls_build, controls_kernels
from pyspatial.controls.recipe import choose_specs
from scripts import make_capture


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    clips = {"small": 10, "large": 200, "tenfold": 2000}[size]
    source = make_clips(scratch / f"spatialvid-{clips}", clips)
    yield from build_cases(source, clips, scratch / "controls-out")
    yield rays_case(*{"small": (16, 384, 256), "large": (81, 832, 480), "tenfold": (243, 1280, 720)}[size])
    yield warp_case(*{"small": (333, 187), "large": (1280, 720), "tenfold": (3840, 2160)}[size])
    yield score_case(source, clips, root := scratch / f"estimates-{clips}")
    controls, label = root / "controls", f"{12 * clips:,} cases"
    yield Case("score, command", label, [PYSPATIAL, "score", controls, root / "estimates"])
    yield Case("controls build --check", label, [PYSPATIAL, "controls", "build", source, "--out", controls, "--check"])
    yield Case("scan_controls", label, lambda: pyspatial.scan_controls(controls).collect())
    if size != "tenfold":
        yield warp_command_case(capture(size, scratch), scratch / f"warp-{size}")


def walk(rng: np.random.Generator, rows: int) -> np.ndarray:
    turn = Rotation.from_rotvec(rng.normal(0, 0.02, (rows, 3)).cumsum(axis=0))
    return np.hstack([rng.normal([0, 0, 0.04], 0.02, (rows, 3)).cumsum(axis=0), turn.as_quat()])


def make_clips(root: Path, count: int) -> Path:
    if not (table := root / "data/train/SpatialVID_HQ_metadata.csv").exists():
        rng, lines = np.random.default_rng(0), [",id,num frames,fps,resolution\n"]
        for index in range(count):
            clip, rows = (root / f"annotations/group_{index // 5000:04d}/{rng.bytes(18).hex()}", rng.integers(20, 91))
            clip.mkdir(parents=True, exist_ok=True)
            np.save(clip / "poses.npy", np.float32(walk(rng, rows)))
            np.save(clip / "intrinsics.npy", np.float32([[0.62, 1.1, 0.5, 0.5]] * rows))
            lines.append(f"{index},{clip.name},{rows * 5},29.97,1280x720\n")
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text("".join(lines))
    return root


def build_cases(source: Path, clips: int, out: Path) -> Iterator[Case]:
    ours, theirs = out / "ours", out / "theirs"

    def matrices(path: Path) -> list[object]:
        return [frame["transform_matrix"] for frame in json.loads(path.read_bytes())["frames"]]

    def agree(*_: object) -> bool:
        names = sorted(path.relative_to(theirs) for path in theirs.rglob("*.json"))
        return len(names) == 12 * clips and all(
            np.allclose(matrices(ours / "camera_controls" / name), matrices(theirs / name), 0, 1e-7)
            for name in names[::7]
        )

    common = {"input": f"{clips:,} sources", "agree": agree, "reset": partial(shutil.rmtree, out, True)}
    yield Case(
        "controls build",
        ours=[PYSPATIAL, "controls", "build", source, "--out", ours],
        peers={"numpy + scipy + json": [sys.executable, controls_build.__file__, source, theirs]},
        **common,
    )
    # A quick call is repeated in a loop, so each of these clears its own folder, which is mostly absent.
    yield Case(
        "build_controls",
        ours=afresh(ours, partial(pyspatial.build_controls, source, ours)),
        peers={"numpy + orjson": afresh(theirs, partial(controls_build.build, source, theirs, fast=True))},
        floor=("storing the files", afresh(out / "floor", partial(controls_build.store_only, clips, out / "floor"))),
        **common,
    )


def afresh(folder: Path, build: Callable[[], object]) -> Callable[[], object]:
    return lambda: (shutil.rmtree(folder, ignore_errors=True), build())


def rays_case(frames: int, width: int, height: int) -> Case:
    matrices, lens = (
        pyspatial.pose_to_matrix(walk(np.random.default_rng(1), frames)),
        (500, 500, width / 2, height / 2),
    )
    peers = {"numba": controls_kernels.rays_numba}
    if importlib.util.find_spec("torch"):
        peers["torch"] = controls_kernels.rays_torch
    return Case(
        "plucker_rays",
        f"{frames}×{height}×{width}",
        lambda: pyspatial.plucker_rays(matrices, lens, width=width, height=height),
        {name: partial(peer, matrices, lens, width, height) for name, peer in peers.items()},
        lambda ours, theirs: np.allclose(ours[::8], theirs[::8], 0, 1e-5),
        floor=("filling a new array", lambda: controls_kernels.fill_new_array((frames, 6, height, width))),
    )


def warp_case(width: int, height: int) -> Case:
    boxes, camera = make_capture.scatter_boxes(np.random.default_rng(0)), make_capture.camera_at(3.0, 0.0)
    traced = make_capture.trace(boxes, camera.world_from_cam, camera.position, width, height)
    rgb, depth = make_capture.shade(traced, camera.world_from_cam, camera.position), np.float32(traced)
    lens = (make_capture.FOCAL_PER_WIDTH * width,) * 2 + (width / 2, height / 2)
    poses = pyspatial.invert([spec.poses[40] for spec in choose_specs(distance=0.5)])

    def agree(ours: tuple[np.ndarray, np.ndarray], theirs: tuple[np.ndarray, np.ndarray]) -> bool:
        same = (abs(ours[1] - theirs[1]) < 0.05 * ours[1]) | (np.isnan(ours[1]) & np.isinf(theirs[1]))
        return same.mean() > 0.85  # The splat widens every near object by a pixel.

    splat = partial(controls_kernels.splat, rgb, depth, lens, pyspatial.pose_to_matrix(poses))
    return Case(
        "warp_frame",
        f"12 views of {width}×{height}",
        lambda: pyspatial.warp_frame(rgb, depth, lens, poses),
        {"numba splat": splat},
        agree,
    )


def warp_command_case(package: Path, root: Path) -> Case:
    pyspatial.build_controls(package, root / "controls", moves=["orbit_left", "push_in"])
    last = pyspatial.scan_controls(root / "controls").select("width", "height", "source_frame").max()
    width, height, last_frame = last.collect().row(0)
    outputs = [f"81,{width},{height},{quality}" for quality in ("14,veryfast", "0,ultrafast")] * 2
    return Case(
        "controls warp",
        f"2 cases of 81 frames, {width}×{height}",
        [PYSPATIAL, "controls", "warp", root / "controls", package, "--out", root / "warps"],
        floor=transcoding(package / "video.mp4", last_frame + 1, root, *outputs),
        reset=partial(shutil.rmtree, root / "warps", True),
    )


def score_case(source: Path, clips: int, root: Path) -> Case:
    controls, estimates = root / "controls", root / "estimates"
    if not estimates.exists():
        pyspatial.build_controls(source, controls)
        (draft := root / "draft").mkdir(exist_ok=True)
        rng = np.random.default_rng(2)
        for (name,), case in pyspatial.scan_controls(controls).collect().group_by("case_id", maintain_order=True):
            poses = case["world_from_cam"].to_numpy() + rng.normal(0, 0.002, (81, 7))
            np.savetxt(draft / f"{name}.txt", np.column_stack([np.arange(81), poses * [2, 2, 2, 1, 1, 1, 1]]), "%.9f")
        draft.rename(estimates)
    return Case(
        "score",
        f"{12 * clips:,} cases",
        lambda: pyspatial.score(controls, estimates).metrics["ate_rmse"],
        {"evo": partial(controls_kernels.score_evo, controls, estimates)},
        lambda ours, theirs: abs(ours - theirs) < 1e-6,
    )
