from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from synthetic import pose_rows, room, save_png

import pyspatial

WIDTH, HEIGHT, FOCAL = 240, 180, 190.0


def render(seed=0, k1=0.0, **motion):
    """Poses, depth and grey pictures of a room whose every point has its own brightness."""
    u, v = np.meshgrid(np.arange(WIDTH) - (WIDTH - 1) / 2, np.arange(HEIGHT) - (HEIGHT - 1) / 2)
    distorted = ideal = np.dstack([u, v]) / FOCAL
    for _ in range(20 * bool(k1)):
        ideal = distorted / (1 + k1 * (ideal**2).sum(axis=-1, keepdims=True))
    rays = np.dstack([ideal, np.ones(u.shape)])
    scene = room(seed, **{"frames": 24, "turn": 0.5} | motion, rays=rays)
    waves = (np.random.default_rng(seed).normal(size=(3, 16)) * np.geomspace(2, 24, 16)).astype("f4")
    pictures = []
    for pose, z in zip(scene.world_from_cam, scene.depth, strict=True):
        points = ((rays * z[..., None]) @ pose[:3, :3].T + pose[:3, 3]).astype("f4")
        pictures.append((128 + 12 * np.sin(points @ waves).sum(axis=-1)).clip(0, 255).astype(np.uint8))
    return Recording(pose_rows(scene.world_from_cam), list(scene.depth), pictures, k1)


@dataclass
class Recording:
    poses: np.ndarray
    depth: list | None
    pictures: list
    k1: float = 0.0
    focal: float = FOCAL

    def store(self, folder: Path):
        (folder / "color").mkdir(parents=True)
        np.savetxt(folder / "poses.txt", self.poses)
        for index, picture in enumerate(self.pictures):
            Image.fromarray(picture).save(folder / f"color/{index}.png", compress_level=0)
        for index, z in enumerate(self.depth or ()):
            save_png(folder / f"depth/{index}.png", 5000 * z)
        lens = f', model = "radtan", distortion = [{self.k1}, 0, 0, 0, 0]' if self.k1 else ""
        (folder / "profile.toml").write_text(
            'poses = {path = "poses.txt"}\ncolour = {path = "color/*.png"}\n'
            f"intrinsics = {{values = [{self.focal}, {self.focal}, {(WIDTH - 1) / 2}, {(HEIGHT - 1) / 2}]{lens}}}\n"
            + 'depth = {path = "depth/*.png", scale = 5000}\n'
            * bool(self.depth)
        )
        return folder


@pytest.fixture(scope="session")
def rendered():
    return render


@pytest.fixture(scope="session")
def walk():
    return render()


@pytest.fixture(scope="session")
def elsewhere():
    return render(seed=1)


@pytest.fixture
def checked(tmp_path_factory):
    """The report on a recording, its last comparison, and its errors by code."""

    def check(recording, **options):
        report = pyspatial.check(recording.store(tmp_path_factory.mktemp("recording")), **options)
        return report, report.comparisons[-1], {each.code: each for each in report.findings if each.severity == "error"}

    return check
