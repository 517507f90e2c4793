"""Faults in SpatialVID clips: video and poses, with no depth."""

import shutil
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.detection.edits import SEED, WORK, shifted


def edit_array(name, change, root):
    path = next(root.rglob(name))
    np.save(path, change(np.load(path)))


def clip_faults(other_poses):
    def rows(change):
        return partial(edit_array, "poses.npy", change)

    def inverted(stored):
        turn = Rotation.from_quat(stored[:, 3:]).inv()
        return np.c_[-turn.apply(stored[:, :3].astype(float)), turn.as_quat()].astype("f4")

    yield "poses shuffled", rows(np.random.default_rng(SEED).permutation)
    yield "poses reversed", rows(lambda p: p[::-1])
    yield "poses inverted", rows(inverted)
    yield "poses of another clip", rows(lambda p: other_poses[np.linspace(0, len(other_poses) - 1, len(p)).astype(int)])
    yield "poses late by 2 rows", rows(lambda p: np.array(shifted(p, 2)))
    yield "poses late by 2 rows in the second half", rows(lambda p: np.array(shifted(p, 2, len(p) // 2)))
    for factor in (0.75, 1.4):
        yield (
            f"focal length x {factor}",
            partial(edit_array, "intrinsics.npy", lambda k, f=factor: k * np.float32([f, f, 1, 1])),
        )


def run_clips(root, run):
    videos = sorted(root.rglob("*.mp4"))
    for video, other in zip(videos, [*videos[1:], videos[0]], strict=False):
        clip, base = next(root.rglob(video.stem)), WORK / "clips" / video.stem
        for path in (video, *clip.glob("*.np[yz]"), next(root.rglob("*.csv"))):
            (base / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, base / path.relative_to(root))
        faults = clip_faults(np.load(next(root.rglob(other.stem)) / "poses.npy"))
        run("clips", base, [(f"{video.stem[:4]} {name}", fault) for name, fault in faults], part=clip.relative_to(root))
