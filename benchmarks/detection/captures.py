"""Faults in a generated capture package, and sound captures that are hard to tell from faulty ones."""
# ruff: noqa: B008 (a default binds each case to its turn of the loop)

import json
import os
import shutil
import sys
import tempfile
import zipfile
from functools import partial

import av
import numpy as np
import OpenEXR
from scipy.spatial.transform import Rotation

from benchmarks.detection.edits import SEED, WORK, about, shifted
from scripts import make_capture


def trace_capture(name, seconds=12, shrink=2, seed=SEED, **patches):
    """A good capture. `patches` replace functions of the generator."""
    if not (out := WORK / name).exists():
        saved, argv = {key: getattr(make_capture, key) for key in patches}, sys.argv
        vars(make_capture).update(patches)
        sys.argv = ["", str(out), "--seconds", str(seconds), "--shrink", str(shrink), "--seed", str(seed)]
        try:
            make_capture.main()
        finally:
            sys.argv = argv
            vars(make_capture).update(saved)
    return out


def edit_video(change, root):
    """`change(frames)` takes and returns a list of YUV planes, each a tuple of three arrays."""
    with av.open(str(root / "video.mp4")) as source:
        frames = [planes(frame.to_ndarray()) for frame in source.decode(video=0)]
    with av.open(str(root / "video.mp4"), "w") as out:
        stream = out.add_stream("libx264", rate=30, options={"preset": "ultrafast", "g": "60"})
        stream.height, stream.width = frames[0][0].shape
        for frame in change(frames):
            packed = np.concatenate([plane.ravel() for plane in frame]).reshape(-1, stream.width)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(packed, format="yuv420p")))
        out.mux(stream.encode())


def planes(packed):
    height, width = packed.shape[0] * 2 // 3, packed.shape[1]
    return packed[:height], *packed[height:].reshape(2, height // 2, width // 2)


def black(frame):
    return np.full_like(frame[0], 16), np.full_like(frame[1], 128), np.full_like(frame[2], 128)


def damage_video(fill, root):
    """Overwrite the inside of sixty packets, and leave each one's first 64 bytes."""
    with av.open(str(root / "video.mp4")) as source:
        spans = [(packet.pos, packet.size) for packet in source.demux(video=0) if packet.size][120:180]
    data = bytearray((root / "video.mp4").read_bytes())
    for start, size in spans:
        data[start + 64 : start + size] = fill(max(size - 64, 0))
    (root / "video.mp4").write_bytes(data)


def zero_video_block(size, root):
    data = bytearray((root / "video.mp4").read_bytes())
    start = len(data) // 2 // 4096 * 4096
    data[start : start + size] = bytes(size)
    (root / "video.mp4").write_bytes(data)


def edit_depth(change, root):
    """`change(maps)` takes and returns a list of float32 maps."""
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(root / "depth.zip") as archive:
            names = archive.namelist()
            maps = [OpenEXR.File(archive.extract(name, scratch)).channels()["Z"].pixels.astype("f4") for name in names]
        with zipfile.ZipFile(root / "depth.zip", "w") as archive:
            for name, depth in zip(names, change(maps), strict=False):
                OpenEXR.File(dict(header), {"Z": np.ascontiguousarray(depth, "f2")}).write(f"{scratch}/x.exr")
                archive.write(f"{scratch}/x.exr", name)


def each_map(change):
    return partial(edit_depth, lambda maps: map(change, maps))


def scene_only(change):
    """Leaves the viewmodel as it is."""
    return lambda z: np.where(z > 1.05, change(z), z)


def ray_length(z):
    height, width = z.shape
    v, u = np.indices(z.shape)
    focal = 698.2612 / 1920 * width
    return z * np.sqrt(1 + ((u - width / 2) / focal) ** 2 + ((v - height / 2) / focal) ** 2)


def edit_rows(change, root):
    rows = json.loads((root / "action_camera_30fps.json").read_text())
    change(rows)
    (root / "action_camera_30fps.json").write_text(json.dumps(rows))
    (root / "action_camera.json").write_text(json.dumps([row | {"fps": 15.0} for row in rows[::2]]))


def lens(keys, factor, start=0, stop=None):
    def change(rows):
        for row in rows[start:stop]:
            row["camera_intrinsics"].update({key: row["camera_intrinsics"][key] * factor for key in keys.split()})

    return partial(edit_rows, change)


def poses(change):
    """`change(world_from_cam rotations, positions, seconds)` returns both anew. Stored speeds follow."""

    def apply(rows):
        turn = Rotation.from_quat([row["camera_rotation_quaternion"] for row in rows]).inv()
        turn, place = change(turn, np.array([row["camera_position"] for row in rows]), np.arange(len(rows)) / 30)
        speeds = np.diff(place, axis=0, prepend=place[:1]) * 30
        for row, q, p, v in zip(rows, turn.inv().as_quat().tolist(), place.tolist(), speeds.tolist(), strict=False):
            row.update(camera_rotation_quaternion=q, camera_position=p, camera_speed=v, player_speed=v)
            row["player_position"] = [p[0], p[1] - 1.7, p[2]]

    return partial(edit_rows, apply)


def lagged(by, start=0, stop=None):
    def change(turn, place, t):
        order = shifted(list(range(len(t))), by, start, stop)
        return turn[order], place[order]

    return poses(change)


def yaw_drift(deg_per_s):
    def change(turn, place, t):
        drift = about("y", deg_per_s * t)
        return drift * turn, place[0] + np.cumsum(drift.apply(np.diff(place, axis=0, prepend=place[:1])), axis=0)

    return poses(change)


def stretched_clock(factor):
    def change(turn, place, t):
        order = np.minimum(np.round(t * 30 * factor).astype(int), len(t) - 1)
        return turn[order], place[order]

    return poses(change)


def take(name, other):
    return lambda root: shutil.copy(other / name, root / name)


def capture_faults():
    other, rng = trace_capture("capture_other", seed=SEED + 1), np.random.default_rng(0)

    def video(change):
        return partial(edit_video, change)

    def depth(change):
        return partial(edit_depth, change)

    yield "good: video encoded again", video(list)
    yield "good: rows written again", poses(lambda r, p, t: (r, p))
    for n in (1, 2, 5, 30):
        yield f"video late by {n} frames", video(partial(shifted, by=n))
    yield "video of another recording", take("video.mp4", other)
    yield "video reversed", video(lambda f: f[::-1])
    yield "video frozen throughout", video(lambda f: [f[0]] * len(f))
    yield "video frozen for 3 s", video(lambda f: f[:120] + [f[120]] * 90 + f[210:])
    yield "video black throughout", video(lambda f: [black(f[0])] * len(f))
    yield "video black for 3 s", video(lambda f: f[:120] + [black(f[0])] * 90 + f[210:])
    yield "video upside down", video(lambda f: [[p[::-1] for p in x] for x in f])
    yield "video mirrored", video(lambda f: [[p[:, ::-1] for p in x] for x in f])
    yield "video at 15 fps with each frame doubled", video(lambda f: [f[i // 2 * 2] for i in range(len(f))])
    yield "video short by 1 frame", video(lambda f: f[1:])
    yield "video corrupt: 60 packets hold noise", partial(damage_video, rng.bytes)
    for size in (4096, 65536):
        yield f"video corrupt: {size} bytes zeroed", partial(zero_video_block, size)
    yield "video cut off", lambda root: os.truncate(root / "video.mp4", 200_000)

    yield "depth upside down", each_map(np.flipud)
    yield "depth mirrored", each_map(np.fliplr)
    yield "depth of another recording", take("depth.zip", other)
    yield "depth along the ray", each_map(scene_only(ray_length))
    for percent in (2, 5, 10, 20, -5, -10):
        yield f"depth scale {percent:+} %", each_map(scene_only(lambda z, k=1 + percent / 100: z * k))
    for metres in (0.1, 0.3, 1):
        yield f"depth offset {metres} m", each_map(scene_only(lambda z, d=metres: z + d))
    for px in (4, 16):
        yield f"depth raster moved {px} px of 640", each_map(partial(np.roll, shift=px, axis=1))
    yield "depth clamped at 20 m", each_map(lambda z: np.where(z > 20, 20, z))
    yield "depth sky as 400 m, not NaN", each_map(partial(np.nan_to_num, nan=400))
    yield "depth upper half lost", each_map(lambda z: np.where(np.indices(z.shape)[0] < 180, np.nan, z))
    yield "depth late by 1 map", depth(partial(shifted, by=1))
    yield "depth frozen for 1 s", depth(lambda m: m[:60] + [m[60]] * 15 + m[75:])
    yield "depth two maps exchanged", depth(lambda m: [*m[:60], m[61], m[60], *m[62:]])

    for keys in ("fx", "fy", "fx fy", "cx", "cy"):
        for percent in (2, 5, 10):
            yield f"{keys} +{percent} %", lens(keys, 1 + percent / 100)
    yield "fx fy +20 % for 3 s (zoom not recorded)", lens("fx fy", 1.2, 120, 210)
    for n in (1, 2, 5, 20):
        yield f"poses late by {n} frames", lagged(n)
    for n in (1, 2, 5):
        for start, stop in ((150, 180), (120, 240), (120, 360)):
            yield f"poses late by {n} in frames {start}-{stop}", lagged(n, start, stop)
    for factor in (0.997, 0.99):
        yield f"pose clock runs at {factor}", stretched_clock(factor)
    for rate in (0.2, 1, 3):
        yield f"yaw drift {rate} deg/s", yaw_drift(rate)
    for axis, speed in ((1, 0.01), (1, 0.05), (1, 0.2), (0, 0.05), (0, 0.2), (0, 0.5)):

        def drift(r, p, t, v=speed * np.eye(3)[axis]):
            return (r, p + np.outer(t, v))

        yield f"position drift {speed} m/s along {'xyz'[axis]}", poses(drift)
    for axis, angle in (("x", 1), ("x", 3), ("y", 1), ("y", 3), ("y", 10), ("z", 3), ("z", 10)):

        def mount(r, p, t, m=about(axis, [angle])):
            return (r * m, p)

        yield f"mount turned {angle} deg about {axis}", poses(mount)
    for metres in (0.3, 1, 3):

        def behind(r, p, t, d=metres):
            return (r, p + r.apply([0, 0, d]))

        yield f"position is of a point {metres} m ahead", poses(behind)
    yield "pitch left out (player's rotation)", poses(lambda r, p, t: (about("y", r.as_euler("YXZ", True)[:, 0]), p))
    yield "rotation inverted", poses(lambda r, p, t: (r.inv(), p))
    yield "quaternion as wxyz", poses(lambda r, p, t: (Rotation.from_quat(np.roll(r.inv().as_quat(), 1, 1)).inv(), p))
    for axis in range(3):

        def mirror(r, p, t, s=1 - 2 * np.eye(3)[axis]):
            return (r, p * s)

        yield f"position {'xyz'[axis]} negated", poses(mirror)
    yield "positions in cm", poses(lambda r, p, t: (r, p * 100))
    yield "positions rounded to 0.1 m", poses(lambda r, p, t: (r, p.round(1)))
    yield "pose frozen throughout", poses(lambda r, p, t: (r[[0] * len(t)], p[[0] * len(t)]))
    for degrees in (0.1, 0.5):

        def jitter(r, p, t, s=degrees):
            return (r * Rotation.from_rotvec(rng.normal(0, s, p.shape), degrees=True), p)

        yield f"rotation jitter {degrees} deg", poses(jitter)


def good_captures():
    """Each is correct, so any error is a false alarm."""
    maker, rng = make_capture, np.random.default_rng(0)
    walk, walker, store = maker.camera_at, maker.with_walker, maker.stored_depth

    def turning(extra):
        return lambda t, phase: maker.Camera((c := walk(t, phase)).position, c.yaw + extra(t), c.pitch)

    def flick(degrees, seconds):
        return turning(lambda t: np.radians(degrees) * (1 - np.cos(np.pi * np.clip((t - 4) / seconds, 0, 1))) / 2)

    def paused(start, stop, sway=0.0):
        def camera(t, phase):
            c = walk(t - np.clip(t - start, 0, stop - start), phase)
            return maker.Camera([*c.position, 0, sway * np.sin(2 * t), 0], c.yaw + sway * np.sin(t), c.pitch)

        return camera

    def pitched(pitch):
        return lambda t, phase: maker.Camera(
            (c := walk(t, phase)).position, c.yaw, c.pitch + pitch * np.exp(-(((t - 4) / 0.8) ** 2))
        )

    def vehicle(half, ahead, speed):
        def boxes(static, t, phase):
            centre = maker.ground_point(phase + (2.7 * 4 + ahead) / maker.RADIUS, maker.RADIUS + speed * (t - 3.5))
            return np.vstack([walker(static, t, phase), [*centre, *half, -phase]])

        return boxes

    def companion(static, t, phase):
        centre = maker.ground_point(phase + (2.7 * t + 2.2) / maker.RADIUS, maker.RADIUS)
        return np.vstack([static, [*centre, 0.4, 1.8, 0.3, 0.0]])

    def crowd(static, t, phase):
        people = np.random.default_rng(3).uniform([0, -8, -1.4, -1.4], [35, 8, 1.4, 1.4], (60, 4))
        places = [
            maker.ground_point(phase + (s + vs * t) / maker.RADIUS, maker.RADIUS + r + vr * t)
            for s, r, vs, vr in people
        ]
        return np.vstack([static, *([*place, 0.25, 1.8, 0.25, 0.0] for place in places)])

    yield from ((f"plain {seed}", {"seed": SEED + seed}) for seed in (2, 3, 4))
    for rate in (90, 200):
        yield f"steady turn {rate} deg/s", {"camera_at": turning(lambda t, w=rate: np.radians(w) * t)}
    for degrees, seconds in ((90, 0.3), (180, 0.3), (180, 0.1)):
        yield f"flick of {degrees} deg in {seconds} s", {"camera_at": flick(degrees, seconds)}
    yield "still for 3 of 8 s", {"camera_at": paused(2, 5)}
    yield "still throughout", {"camera_at": paused(0, 9)}
    yield "idle sway for 3 of 8 s", {"camera_at": paused(2, 5, 0.001)}
    yield "idle sway for 5 of 8 s", {"camera_at": paused(1, 6, 0.001)}
    yield "looks at the sky for a second", {"camera_at": pitched(-1.3)}
    yield "looks at the ground for a second", {"camera_at": pitched(1.2)}
    yield "car crosses 4 m ahead", {"with_walker": vehicle([2.2, 1.5, 0.9], 4, 6)}
    yield "bus crosses 4 m ahead", {"with_walker": vehicle([6, 3.2, 1.2], 4, 8)}
    yield "third-person figure in view", {"with_walker": companion}
    yield "crowd of 60", {"with_walker": crowd}
    for noise in (0.005, 0.01, 0.015, 0.02):

        def noisy(z, s=noise):
            return store(np.where(z < maker.FAR, z * (1 + rng.normal(0, s, z.shape)), z))

        yield f"depth noise {noise:.1%}", {"stored_depth": noisy}
    yield "depth holes 30 %", {"stored_depth": lambda z: store(np.where(rng.random(z.shape) < 0.3, maker.FAR, z))}
