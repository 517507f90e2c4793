"""Where MapAnything, nerfstudio and COLMAP look for a scene's files, and the index that each reads."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial import _native
from pyspatial.export.derived import provenance
from pyspatial.export.scene_files import IMAGES, Layout, SceneFiles
from pyspatial.formats import colmap, wai
from pyspatial.formats.controls import TRANSFORMS
from pyspatial.formats.nerfstudio import write_nerfstudio
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.io.ply import write_ply
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.schema import Float32s

_NERFSTUDIO_UNIT = 1e-3
"""Its default `depth_unit_scale_factor`, by which it multiplies every kind of depth file."""
_NERFSTUDIO_KEYS = {DEPTH: "depth_file_path", MASK: "mask_path"}
_POINTS, _MODEL = "sparse_pc.ply", "sparse/0"


def _wai_depth(z: Float32s, path: Path) -> None:
    path.write_bytes(_native.encode_exr(np.ascontiguousarray(z)))


def _wai_index(scene: SceneFiles) -> None:
    dataset = scene.frames.dataset
    about = {"scene_name": scene.name, "dataset_name": dataset.profile.name, "made_by": provenance(dataset)[0]}
    wai.write_wai(scene.trajectory(), scene.folder, about, scene.covisibility())


def _nerfstudio_depth(z: Float32s, path: Path) -> None:
    """A 16-bit PNG would end at 65 units, and round a small scene coarsely."""
    np.save(path, np.nan_to_num(z / np.float32(_NERFSTUDIO_UNIT)))


def _nerfstudio_index(scene: SceneFiles) -> None:
    write_nerfstudio(trajectory := scene.trajectory(), path := scene.folder / TRANSFORMS)
    document = read_json(path)
    for kind, names in trajectory.files.items():
        for frame, name in zip(document["frames"], names, strict=True):
            frame[_NERFSTUDIO_KEYS[kind]] = name
    if points := scene.points():
        write_ply(scene.folder / _POINTS, *points, origin=np.zeros(3), resolution=np.inf, comments=[])
        document = {"depth_unit_scale_factor": _NERFSTUDIO_UNIT, "ply_file_path": _POINTS, **document}
    path.write_bytes(json_bytes(document))


def _colmap_depth(z: Float32s, path: Path) -> None:
    path.write_bytes(b"%d&%d&1&" % z.shape[::-1] + np.nan_to_num(z).astype("<f4").tobytes())


def _colmap_index(scene: SceneFiles) -> None:
    trajectory, folder = scene.trajectory(), scene.folder / _MODEL
    folder.mkdir(parents=True)
    names = [name.removeprefix(f"{IMAGES}/") for name in trajectory.image or ()]
    colmap.write_colmap(replace(trajectory, image=names), folder)
    if points := scene.points():
        rows = enumerate(zip(points[0].tolist(), points[1].tolist(), strict=True), 1)
        lines = (f"{number} {x} {y} {z} {r} {g} {b} 0\n" for number, ((x, y, z), (r, g, b)) in rows)
        (folder / "points3D.txt").write_text("# POINT3D_ID X Y Z R G B ERROR, from depth\n" + "".join(lines), "utf-8")


LAYOUTS = {
    "wai": Layout(
        "depth/{stem}.exr", "masks/{stem}.png", _wai_depth, _wai_index, (wai.SCENE_META, f"{wai.COVISIBILITY}/*.npy")
    ),
    "nerfstudio": Layout(
        "depth/{stem}.npy", "masks/{stem}.png", _nerfstudio_depth, _nerfstudio_index, (TRANSFORMS, _POINTS)
    ),
    "colmap": Layout(
        "stereo/depth_maps/{name}.geometric.bin",
        "masks/{name}.png",
        _colmap_depth,
        _colmap_index,
        tuple(f"{_MODEL}/{name}" for name in colmap.FILES),
    ),
}
