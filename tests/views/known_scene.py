"""Scores a fused cloud against the scene that scripts/make_capture.py traced. Run: known_scene.py KEPT.ply ALL.ply"""

import importlib.util
import sys
from pathlib import Path

import numpy as np


def read_ply(path):
    """The header's lines and the vertices."""
    header, _, body = Path(path).read_bytes().partition(b"end_header\n")
    lines = header.decode("ascii").splitlines()
    kinds = {"float": "<f4", "double": "<f8", "uchar": "u1"}
    fields = [(words[2], kinds[words[1]]) for words in map(str.split, lines) if words[1:2] and words[1] in kinds]
    count = next(int(line.split()[2]) for line in lines if line.startswith("element vertex"))
    return lines, np.frombuffer(body, fields, count)


def read_points(path, fields=("x", "y", "z")):
    vertices = read_ply(path)[1]
    return np.column_stack([vertices[field] for field in fields]).astype(float)


def generator():
    spec = importlib.util.spec_from_file_location("make_capture", Path(__file__).parents[2] / "scripts/make_capture.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_on_static_surface(points, within):
    scene = generator()
    points = points * [1, 1, -1]  # The generator's world is left-handed.
    found = abs(points[:, 1] - scene.SLOPE * points[:, 0]) / np.hypot(1, scene.SLOPE) <= within
    rest = np.flatnonzero(~found)
    rest = rest[np.argsort(points[rest, 0])]
    x, z = points[rest, 0], points[rest, 2]
    for box in scene.scatter_boxes(np.random.default_rng(0)):
        radius = np.hypot(box[3], box[5]) + within
        strip = slice(*np.searchsorted(x, [box[0] - radius, box[0] + radius]))
        near = rest[strip][abs(z[strip] - box[2]) < radius]
        cos, sin = np.cos(box[6]), np.sin(box[6])
        past = abs((points[near] - box[:3]) @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) - box[3:6]
        distance = np.linalg.norm(past.clip(0), axis=1) - past.max(axis=1).clip(None, 0)
        found[near[distance <= within]] = True
    return found


def scores(kept_ply, all_ply, voxel=0.1):
    kept, everything = (is_on_static_surface(read_points(path), voxel) for path in (kept_ply, all_ply))
    return {
        "on_surface": kept.mean(),
        "ghosts": (~everything).sum(),
        "ghosts_gone": 1 - (~kept).sum() / (~everything).sum(),
        "static_kept": kept.sum() / everything.sum(),
    }


if __name__ == "__main__":
    print({name: round(float(value), 4) for name, value in scores(*sys.argv[1:]).items()})
