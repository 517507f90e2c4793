"""How often `diagnose` undoes a random mixture of conventions and calibration faults.

    python -m benchmarks.random_conventions [--data FOLDER]

Every other case is cut from a real or rendered set, where the folder of sample data is given.
"""

import argparse
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

import pyspatial
from tests import synthetic

FAULTS = ("focal", "fx", "fy", "centre", "k1", "mount", "lag", "scale", "offset")
RESTORED = 0.01
"""The mean distance from each point to where it should be, as a share of its depth."""


@dataclass(frozen=True)
class Recording:
    """What a reader takes a dataset to be."""

    world_from_cam: np.ndarray
    depth: np.ndarray
    intrinsics: np.ndarray
    k1: float = 0.0

    def rays(self, step: int = 1) -> np.ndarray:
        pixels = np.indices(self.depth.shape[:0:-1], np.float64).T[::step, ::step]
        flat = cv2.undistortPoints(pixels.reshape(-1, 1, 2), self.matrix, np.array([self.k1, 0, 0, 0]))
        return np.dstack([flat.reshape(pixels.shape), np.ones(pixels.shape[:2])])

    @property
    def matrix(self) -> np.ndarray:
        fx, fy, cx, cy = self.intrinsics
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def distance_to(self, truth: "Recording") -> float:
        """Each frame's points are placed by the camera three frames before it."""

        def points(each: Recording) -> np.ndarray:
            moves = np.linalg.inv(each.world_from_cam[:-3]) @ each.world_from_cam[3:]
            in_cam = each.rays(8) * each.depth[3:, ::8, ::8, None]
            return np.einsum("nij,nvuj->nvui", moves[:, :3, :3], in_cam) + moves[:, None, None, :3, 3]

        return float(np.nanmean(np.linalg.norm(points(self) - points(truth), axis=-1) / truth.depth[3:, ::8, ::8]))


@cache
def real_recording(data: Path, name: str) -> Recording:
    """At a third of its size, to keep a case quick."""
    with tempfile.TemporaryDirectory() as scratch:
        path = data / name
        if name == "scenes/hololens":
            files = {"poses": path / "poses.txt", "depth": path / "depth", "write": Path(scratch, "p.toml")}
            pyspatial.diagnose(**files, intrinsics=np.loadtxt(path / "K.txt")[[0, 1, 0, 1], [0, 1, 2, 2]])
            path = files["write"]
        dataset = pyspatial.open_dataset(path)
        depth = np.array([frame.depth[::3, ::3] for frame in dataset], np.float64)
    return Recording(pyspatial.pose_to_matrix(dataset.world_from_cam), depth, dataset.intrinsics[0] / 3)


def sound_recording(seed: int, data: Path | None) -> Recording:
    if data and seed % 2:
        return real_recording(data, ("scenes/hololens", "scenes/blender/free", "rgbd/tartanair_v2")[seed // 2 % 3])
    scene = synthetic.room(seed)
    noise = np.random.default_rng(seed).normal(1, 0.002, scene.depth.shape)
    return Recording(scene.world_from_cam, scene.depth * noise, synthetic.INTRINSICS)


def spoil(truth: Recording, rng: np.random.Generator) -> tuple[Recording, Recording, dict]:
    """The truth, what would be read under the right conventions, and what undoes each fault."""

    def amount(least: float, most: float) -> float:
        return rng.choice([-1, 1]) * rng.uniform(least, most)

    faults, (height, width) = rng.choice(FAULTS, rng.integers(1, 3), replace=False), truth.depth.shape[1:]
    factors, shift, mount, undo = np.ones(4), np.zeros(4), np.eye(4), {"depth_scale": 1.0, "depth_offset": 0.0}
    if "k1" in faults:
        bent = replace(truth, k1=amount(0.08, 0.2) / max(1, (width / truth.intrinsics[0]) ** 2 / 1.5))
        source = (bent.rays()[..., :2] * truth.intrinsics[:2] + truth.intrinsics[2:]).astype(np.float32)
        maps = [cv2.remap(z, source, None, cv2.INTER_LINEAR, borderValue=np.nan) for z in truth.depth]
        truth = replace(bent, depth=np.array(maps))
    for name, part in {"focal": slice(2), "fx": 0, "fy": 1}.items():
        factors[part] *= np.exp(amount(0.05, 0.25)) if name in faults else 1
    if "centre" in faults:
        shift[2:] = amount(0.03, 0.1) * width, amount(0.03, 0.1) * height
    distance = np.nanmedian(truth.depth)
    if "mount" in faults:
        mount[:3, :3] = Rotation.from_rotvec([amount(1, 15) for _ in range(3)], degrees=True).as_matrix()
        mount[:3, 3] = rng.uniform(-0.05, 0.05, 3) * distance
    lag = round(amount(1, len(truth.depth) // 8)) if "lag" in faults else 0
    undo["depth_scale"] = np.exp(amount(0.06, 0.25)) if "scale" in faults else 1.0
    undo["depth_offset"] = rng.uniform(0.08, 0.2) * distance if "offset" in faults else 0.0
    rows = (np.arange(len(truth.depth)) - lag).clip(0, len(truth.depth) - 1)
    stored = Recording(
        truth.world_from_cam[rows] @ np.linalg.inv(mount),
        truth.depth * undo["depth_scale"] + undo["depth_offset"],
        truth.intrinsics * factors + shift,
    )
    turn = Rotation.from_matrix(mount[:3, :3]).as_rotvec(degrees=True)
    undo |= {"lag": lag, "k1": truth.k1, "mount_rotation": turn, "mount_position": mount[:3, 3], "faults": faults}
    undo |= dict(zip(("fx", "fy", "cx", "cy"), truth.intrinsics, strict=True)) | {"focal": truth.intrinsics[0]}
    return truth, stored, undo


def store(recording: Recording, folder: Path, rng: np.random.Generator, is_plain: bool) -> tuple[np.ndarray, float]:
    """Under random conventions. Gives the stored depth and its unit."""
    kind = "z" if is_plain else rng.choice(["z", "ray", "inverse"])
    unit, z = rng.choice([1, 256, 1000, 5000]), recording.depth
    values = unit * {"z": z, "ray": z * np.linalg.norm(recording.rays(), axis=-1), "inverse": 1 / z}[kind]
    np.save(folder / "depth.npy", values.astype(np.float32))
    poses = synthetic.in_random_convention(recording.world_from_cam, rng)
    np.savetxt(folder / "poses.txt", synthetic.pose_rows(poses, rng.choice(["xyzw", "wxyz"])))
    return values, unit


def read_back(profile: Path, values: np.ndarray) -> tuple[Recording, np.ndarray]:
    dataset = pyspatial.open_dataset(profile)
    camera, spec = dataset.cameras.at(0), dataset.profile.depth
    meant = (values[dataset.frame] - spec.offset) / spec.scale
    poses = pyspatial.pose_to_matrix(dataset.world_from_cam)
    found = Recording(poses, meant, np.array(camera.intrinsics), camera.distortion[0])
    z = {"z": meant, "ray": meant / np.linalg.norm(found.rays(), axis=-1), "inverse": 1 / meant}[spec.kind]
    return replace(found, depth=z), dataset.frame


def outcome(seed: int, folder: Path, data: Path | None) -> tuple[str, list[bool], list[str]]:
    """What came of one case, whether each measured value lies within three sigmas of the truth, and the faults."""
    rng = np.random.default_rng(seed)
    truth, stored, undo = spoil(sound_recording(seed, data), rng)
    # A sensor measures along its true rays, whatever its calibration says.
    as_measured = replace(stored, intrinsics=truth.intrinsics, k1=truth.k1)
    values, unit = store(as_measured, folder, rng, is_plain=bool({"offset", "scale"} & {*undo["faults"]}))
    files = {"poses": folder / "poses.txt", "depth": folder / "depth.npy", "write": folder / "found.toml"}
    details = pyspatial.diagnose(**files, intrinsics=stored.intrinsics).details
    faults = [*undo["faults"].tolist(), details["verdict"]]
    if not details["profile"]:
        return "nothing written", [], faults
    found, frames = read_back(files["write"], values)
    kept = replace(truth, world_from_cam=truth.world_from_cam[frames], depth=truth.depth[frames])
    before, after = stored.distance_to(truth), found.distance_to(kept)
    true = undo | {"depth_offset": undo["depth_offset"] * unit}
    covered = []
    for name, measured in details["reading"]["calibration"].items():
        value, sigma = np.array(measured["value"]), np.array(measured["sigma"])
        if name == "depth_scale":
            value, sigma = (np.array([value, sigma]) / value) * details["reading"]["depth_scale"] / unit
        covered += (abs(value - true.get(name, 0)) <= 3 * sigma).tolist()
    is_worse = after > max(1.1 * before, RESTORED)
    return "restored" if after < RESTORED else "made worse" if is_worse else "not restored", covered, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, default=os.environ.get("PYSPATIAL_TEST_DATA"))
    options = parser.parse_args()
    counts, within = Counter[str](), list[bool]()
    for seed in range(options.first_seed, options.first_seed + options.runs):
        with tempfile.TemporaryDirectory() as scratch:
            result, covered, faults = outcome(seed, Path(scratch), options.data)
        counts[result] += 1
        within += covered
        if result != "restored":
            print(f"seed {seed}: {result} ({', '.join(faults)})", flush=True)
    print(dict(counts), f"and {sum(within)} of {len(within)} measured values within three sigmas of the truth")
