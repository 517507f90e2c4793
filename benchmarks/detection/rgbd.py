"""Faults in real RGB-D sets."""
# ruff: noqa: B008 (a default binds each case to its turn of the loop)

import shutil
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.detection.edits import about, edit_pictures, late

TUM_LENS = (517.3, 516.5, 318.6, 255.3)
RGBD = {  # folder, depth, pictures, intrinsics
    "hololens": ("scenes/hololens", "depth/*.png", "images/*.png", (495.57, 495.48, 269.5, 169.19)),
    "tartanair": ("rgbd/tartanair_v2", "depth_lcam_front/*.png", "image_lcam_front/*.png", (320, 320, 319.5, 319.5)),
    "7scenes": ("rgbd/7scenes", "*.depth.png", "*.color.png", (585, 585, 320, 240)),
    "tum": ("rgbd/tum_fr1_rpy", "depth/*.png", None, TUM_LENS),
}
HOLOLENS_PROFILE = """
poses = {path = "poses.txt", layout = "matrix4x4"}
depth = {path = "depth/*.png", scale = 1000}
intrinsics = {path = "K.txt"}
colour = {path = "images/*.png"}
"""


def lay_out_hololens(source, out, rows=slice(None)):
    """Some rows of the recording, numbered from 0, with a profile."""
    for folder in ("images", "depth"):
        (out / folder).mkdir(parents=True)
        for number, path in enumerate(sorted((source / folder).iterdir())[rows]):
            shutil.copyfile(path, out / folder / f"{number:05}.png")
    np.savetxt(out / "poses.txt", np.loadtxt(source / "poses.txt")[rows])
    shutil.copyfile(source / "K.txt", out / "K.txt")
    (out / "profile.toml").write_text(HOLOLENS_PROFILE)
    return out


def edit_poses(name, change, root):
    """`change(rotations, positions)` returns both anew."""
    if name in ("7scenes", "hololens"):
        paths = sorted(root.glob("*pose*.txt"))
        stored = np.array([np.loadtxt(path) for path in paths])
        matrices = stored.reshape(-1, 4, 4)
        turn, matrices[:, :3, 3] = change(Rotation.from_matrix(matrices[:, :3, :3]), matrices[:, :3, 3])
        matrices[:, :3, :3] = turn.as_matrix()
        for path, numbers in zip(paths, stored, strict=False):
            np.savetxt(path, numbers)
        return
    rows = np.loadtxt(path := root / ("groundtruth.txt" if name == "tum" else "pose_lcam_front.txt"))
    turn, rows[:, -7:-4] = change(Rotation.from_quat(rows[:, -4:]), rows[:, -7:-4])
    rows[:, -4:] = turn.as_quat()
    np.savetxt(path, rows, "%.7f")


def rescaled(stored, factor):
    if stored.ndim == 3:
        return (stored.view("<f4") * np.float32(factor)).view("u1")
    return np.where(stored == 65535, stored, np.minimum(np.round(stored * factor), 65534)).astype("u2")


def rgbd_faults(name):
    _, maps, pictures, intrinsics = RGBD[name]
    depth, colour = (
        lambda change, pattern=pattern: partial(edit_pictures, pattern, change) for pattern in (maps, pictures)
    )
    yield "depth upside down", depth(lambda m: map(np.flipud, m))
    yield "depth mirrored", depth(lambda m: map(np.fliplr, m))
    yield "depth in reverse order", depth(lambda m: m[::-1])
    yield "depth frozen throughout", depth(lambda m: [m[0]] * len(m))
    for percent in (2, 5, 20, 100):
        yield f"depth scale +{percent} %", depth(lambda m, k=1 + percent / 100: [rescaled(z, k) for z in m])
    yield "depth scale / 5", depth(lambda m: [rescaled(z, 0.2) for z in m])
    for n in (1, 2, 5) if name != "tartanair" else (1,):
        yield f"depth late by {n} maps", depth(partial(late, by=n))
    if name != "tartanair":
        yield "depth late by 3 in maps 15-30", depth(partial(late, by=3, start=15, stop=30))
    for keys, place in (("fx", [0]), ("cx", [2]), ("fx fy", [0, 1])):
        for percent in (2, 5, 10, 30):
            wrong = np.array(intrinsics, float)
            wrong[place] *= 1 + percent / 100
            yield f"{keys} +{percent} %", {"intrinsics": wrong}

    def pose(change):
        return partial(edit_poses, name, change)

    yield "positions all zero", pose(lambda r, p: (r, 0 * p))
    yield "rotations all the first", pose(lambda r, p: (r[[0] * len(p)], p))
    yield "poses inverted", pose(lambda r, p: (r.inv(), -r.inv().apply(p)))
    for degrees in (5, 15, 30):
        yield f"mount turned {degrees} deg", pose(lambda r, p, m=about("y", [degrees]): (r * m, p))
    yield "lever arm of 0.3 m", pose(lambda r, p: (r, p + r.apply([0.3, 0, 0])))
    if pictures:
        yield "colour black", colour(lambda m: map(np.zeros_like, m))
        yield "colour late by 1", colour(partial(late, by=1))
        yield "colour mirrored", colour(lambda m: map(np.fliplr, m))
        yield "colour in reverse order", colour(lambda m: m[::-1])
        yield "colour files of 0 bytes", lambda root: [path.write_bytes(b"") for path in root.glob(pictures)]
