import numpy as np
import pytest
import synthetic
from PIL import Image
from scipy.spatial.transform import Rotation


def world_points(z, intrinsics, world_from_cam):
    fx, fy, cx, cy = intrinsics
    v, u = np.indices(z.shape)
    in_cam = np.stack([(u - cx) / fx * z, (v - cy) / fy * z, z], -1)
    return in_cam @ Rotation.from_quat(world_from_cam[3:]).as_matrix().T + world_from_cam[:3]


@pytest.fixture(scope="session")
def color_error():
    """How far a picture is from the room's paint, at the points that depth, camera and pose give."""

    def measure(rgb, z, intrinsics, world_from_cam):
        assert (z > 0).mean() > 0.7
        return np.median(
            abs(synthetic.paint(world_points(z, intrinsics, world_from_cam)[z > 0]) - rgb[z > 0].astype(int))
        )

    return measure


@pytest.fixture(scope="session")
def store_room():
    """Write the painted room with a profile. `k1` distorts it, and `aside` gives colour a camera of its own."""

    def lens_rays(k1, zoom=1.0):
        distorted = rays = synthetic.pixel_rays()[..., :2] / zoom
        for _ in range(30):
            rays = distorted / (1 + k1 * (rays**2).sum(axis=-1, keepdims=True))
        return np.dstack([rays, np.ones(rays.shape[:2])])

    def store(folder, k1=0.0, aside=0.0, frames=16):
        rays, color_rays = lens_rays(k1), lens_rays(k1, 0.9 if aside else 1)
        scene = synthetic.room(frames=frames, rays=rays)
        seen = synthetic.room(frames=frames, rays=color_rays, aside=aside) if aside else scene
        synthetic.store_plainly(scene, folder)
        (folder / "color").mkdir()
        for index, (z, pose) in enumerate(zip(seen.depth, seen.world_from_cam, strict=True)):
            rgb = synthetic.paint(color_rays * z[..., None] @ pose[:3, :3].T + pose[:3, 3])
            Image.fromarray(rgb).save(folder / "color" / f"{index}.png", compress_level=1)
        lens = f"distortion = [{k1}]\n" * bool(k1)
        (folder / "profile.toml").write_text(
            'format_version = 2\n[poses]\npath = "poses.txt"\n[depth]\npath = "depth/*.png"\nscale = 1000\n'
            f'[intrinsics]\nvalues = {synthetic.INTRINSICS.tolist()}\n{lens}[colour]\npath = "color/*.png"\n'
            + (
                f"color_from_depth = [{-aside}, 0, 0, 0, 0, 0, 1]\n"
                f"[colour.intrinsics]\nvalues = {(synthetic.INTRINSICS * [0.9, 0.9, 1, 1]).tolist()}\n{lens}"
            )
            * bool(aside)
        )
        return folder

    return store


@pytest.fixture(scope="session")
def rooms(store_room, tmp_path_factory):
    """Read-only, by their cameras."""
    kinds = {"plain": {}, "barrel": {"k1": -0.25}, "pincushion": {"k1": 0.3}, "aside": {"aside": 0.1}}
    kinds["both"] = kinds["barrel"] | kinds["aside"]
    return {name: store_room(tmp_path_factory.mktemp(name), **options) for name, options in kinds.items()}
