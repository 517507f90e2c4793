"""Faults in a stereo + IMU sequence in the raw layout."""
# ruff: noqa: B008 (a default binds each case to its turn of the loop)

import json
from functools import partial

import numpy as np

from benchmarks.detection.edits import DATA, about, edit_pictures, late


def edit_imu(change, root):
    """`change(seconds, samples)` returns the samples anew."""
    header, *lines = (root / "imu_samples.csv").read_text().splitlines()
    stamps = np.array([int(line.split(",")[0]) for line in lines])
    values = change((stamps - stamps[0]) / 1e9, np.array([line.split(",")[1:] for line in lines], float))
    rows = (",".join([str(stamp), *map(repr, row)]) for stamp, row in zip(stamps, values.tolist(), strict=False))
    (root / "imu_samples.csv").write_text("\n".join([header, *rows]) + "\n")


def edit_rig(change, root):
    metadata = json.loads((root / "sequence.json").read_text())
    change(metadata["rig"]["camchain"])
    (root / "sequence.json").write_text(json.dumps(metadata))


def extrinsic(change):
    """`change(left_from_imu, right_from_left)` returns both anew."""

    def apply(chain):
        left, right = (np.array(chain[cam]["T_cam_imu"]) for cam in ("cam0", "cam1"))
        left, between = change(left, right @ np.linalg.inv(left))
        chain["cam0"]["T_cam_imu"], chain["cam1"]["T_cam_imu"] = left.tolist(), (between @ left).tolist()
        if "T_cn_cnm1" in chain["cam1"]:
            chain["cam1"]["T_cn_cnm1"] = between.tolist()

    return partial(edit_rig, apply)


def turned(axis, degrees):
    matrix = np.eye(4)
    matrix[:3, :3] = about(axis, [degrees]).as_matrix()[0]
    return matrix


def longer(matrix, factor):
    return np.column_stack([matrix[:, :3], [*matrix[:3, 3] * factor, 1]])


def swap_sides(root):
    (root / "source/left").rename(root / "source/x")
    (root / "source/right").rename(root / "source/left")
    (root / "source/x").rename(root / "source/right")


def stereo_faults():
    def imu(change):
        return partial(edit_imu, change)

    def right(change):
        return partial(edit_pictures, "source/right/*.png", change)

    def both(change):
        return lambda root: [edit_pictures(f"source/{s}/*.png", change, root) for s in ("left", "right")]

    yield "left and right swapped", swap_sides
    yield "stereo extrinsic inverted", extrinsic(lambda a, b: (a, np.linalg.inv(b)))
    yield "T_cam_imu inverted for both", extrinsic(lambda a, b: (np.linalg.inv(a), np.linalg.inv(b @ a) @ a))
    for factor in (1.1, 2, 1000):
        yield f"baseline x {factor}", extrinsic(lambda a, b, k=factor: (a, longer(b, k)))
    for axis, degrees in (("x", 0.2), ("x", 1), ("y", 1), ("y", -1), ("y", 3), ("y", -3), ("z", 1)):
        yield (
            f"right camera turned {degrees} deg about {axis}",
            extrinsic(lambda a, b, m=turned(axis, degrees): (a, m @ b)),
        )
    for degrees in (10, 90, 180):
        yield f"camera-IMU rotation off by {degrees} deg", extrinsic(lambda a, b, m=turned("z", degrees): (m @ a, b))
    for key, place in (("fx", 0), ("cx", 2), ("cy", 3)):
        for percent in (2, 5, 10):

            def change(chain, place=place, k=1 + percent / 100):
                chain["cam0"]["intrinsics"][place] *= k

            yield f"left {key} +{percent} %", partial(edit_rig, change)
    for n in (1, 2, 5):
        yield f"right camera late by {n} frames", right(partial(late, by=n))

    def late_part(m):
        return late(m, 2, len(m) * 2 // 3)

    yield "right camera late by 2 in the last third", right(late_part)
    yield "right camera black", right(lambda m: map(np.zeros_like, m))

    def noise(m):
        return [np.random.default_rng(i).integers(0, 4, x.shape, x.dtype) for i, x in enumerate(m)]

    yield "right camera capped (dark noise)", right(noise)
    yield "right camera upside down", right(lambda m: [x[::-1, ::-1] for x in m])
    yield "right camera mirrored", right(lambda m: map(np.fliplr, m))
    yield "both cameras mirrored", both(lambda m: map(np.fliplr, m))
    yield "frames in reverse order", both(lambda m: m[::-1])
    yield "gyro in deg/s", imu(lambda t, v: v * np.repeat([180 / np.pi, 1], 3))
    yield "gyro converted to rad/s twice", imu(lambda t, v: v * np.repeat([np.pi / 180, 1], 3))
    yield "gyro x 2 (wrong range)", imu(lambda t, v: v * np.repeat([2, 1], 3))
    yield "accelerometer in g", imu(lambda t, v: v / np.repeat([1, 9.81], 3))
    yield "accelerometer x 2 (wrong range)", imu(lambda t, v: v * np.repeat([1, 2], 3))
    yield "accelerometer negated", imu(lambda t, v: v * np.repeat([1, -1], 3))
    yield "gyro and accelerometer swapped", imu(lambda t, v: np.roll(v, 3, 1))
    yield "gyro z negated", imu(lambda t, v: v * [1, 1, -1, 1, 1, 1])
    yield "IMU x and y exchanged", imu(lambda t, v: v[:, [1, 0, 2, 4, 3, 5]])
    for samples in (4, 20, 200):
        yield f"IMU late by {samples * 5} ms", imu(lambda t, v, n=samples: np.roll(v, n, 0))
    other = np.loadtxt(DATA / "vi/tumvi_room4/imu.csv", delimiter=",")[2000:, 1:]
    yield "IMU of another recording", imu(lambda t, v: other[: len(v)])
