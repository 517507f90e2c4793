"""Reading poses, converting them, and expressions beside their numpy functions."""

import uuid
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import Case
from benchmarks.inputs import capture
from benchmarks.peers import tables as peers
from benchmarks.peers.check import Capture
from pyspatial import convert, expr, join_poses, open_dataset, scan_capture, scan_poses
from pyspatial.geometry import poses as geometry

POSES = {"small": 3_000, "large": 1_000_000, "tenfold": 10_000_000}
CLIPS = {"small": 20, "large": 2_000, "tenfold": 20_000}
EPOCH_NS = 1_403_715_273_262_142_976


def cases(size, scratch):
    yield from file_cases(POSES[size], scratch)
    yield clips_case(CLIPS[size], scratch)
    yield text_clips_case(CLIPS[size], scratch)
    yield from expression_cases(POSES[size])
    yield from capture_cases(capture(size, scratch))


def random_poses(count, seed=0):
    poses = np.random.default_rng(seed).normal(size=(count, 7))
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def same(ours, theirs):
    return np.allclose(ours[:, -1].to_numpy(), theirs, atol=1e-6)


def same_poses(ours, theirs):
    poses = ours["world_from_cam"].to_numpy()
    return np.allclose(geometry.pose_to_matrix(poses), geometry.pose_to_matrix(theirs), atol=1e-5)


def file_cases(count, scratch):
    path, ours, theirs = (scratch / f"{name}_{count}.txt" for name in ("tum", "kitti", "kitti_peer"))
    if not path.exists():
        rows = np.column_stack([EPOCH_NS / 1e9 + np.arange(count) / 200, random_poses(count)])
        pl.DataFrame(rows).write_csv(path, separator=" ", include_header=False, float_precision=9)
    # evo needs several gigabytes for ten million poses, and a minute to convert one million.
    readers = {"evo": peers.tum_by_evo} if count <= POSES["large"] else {}
    readers |= {"numpy.loadtxt": peers.tum_by_numpy, "polars.read_csv": peers.tum_by_polars}
    yield Case(
        "scan_poses, TUM",
        f"{count:,} poses",
        lambda: scan_poses(path).collect(),
        {name: partial(reader, path) for name, reader in readers.items()},
        same_poses,
    )
    writers = {"evo": peers.tum_to_kitti_by_evo} if count <= POSES["small"] else {}
    writers["polars + scipy"] = peers.tum_to_kitti_by_polars
    yield Case(
        "convert, TUM to KITTI",
        f"{count:,} poses",
        partial(convert, path, ours, "kitti"),
        {name: partial(writer, path, theirs) for name, writer in writers.items()},
        lambda *_: np.allclose(peers.tum_by_polars(ours), peers.tum_by_polars(theirs), atol=1e-6),
        reset=lambda: [written.unlink(missing_ok=True) for written in (ours, theirs)],
    )


def clips_case(count, scratch):
    root = scratch / f"pose_clips_{count}"
    if not (table := root / "data/train/SpatialVID_HQ_metadata.csv").exists():
        random, lines = np.random.default_rng(0), [",id,num frames,fps,resolution"]
        for number in range(count):
            clip = root / f"annotations/group_{number // 1000:04d}/{uuid.UUID(bytes=random.bytes(16))}"
            clip.mkdir(parents=True, exist_ok=True)
            rows = int(random.integers(20, 90))
            np.save(clip / "poses.npy", random_poses(rows, number).astype(np.float32))
            np.save(clip / "intrinsics.npy", np.full((rows, 4), 0.5, np.float32))
            lines.append(f"{number},{clip.name},{rows * 6},30.0,1280x720")
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text("\n".join(lines))
    return Case(
        "scan_poses, SpatialVID",
        f"{count:,} clips",
        lambda: scan_poses(root).collect(),
        {"numpy loop": partial(peers.clips_by_numpy, root)},
        same_poses,
    )


def text_clips_case(count, scratch):
    folder = scratch / f"text_clips_{count}"
    if not (folder / f"{count - 1:05d}.txt").exists():
        folder.mkdir(exist_ok=True)
        for number, rows in enumerate(np.random.default_rng(0).integers(20, 90, count)):
            values = np.column_stack([np.arange(rows) / 30, random_poses(rows, number)])
            np.savetxt(folder / f"{number:05d}.txt", values, "%.9f", header="timestamp tx ty tz qx qy qz qw")
    return Case(
        "scan_poses, TUM clips",
        f"{count:,} files",
        lambda: scan_poses(folder / "*.txt").collect(),
        {"numpy loop": partial(peers.text_clips_by_numpy, folder)},
        same_poses,
    )


def capture_cases(package):
    dataset, peer = open_dataset(package), Capture(package)
    yield Case("scan_capture", f"{2 * len(dataset):,} rows", lambda: scan_capture(package).collect())
    yield Case("open_dataset", f"capture, {len(dataset):,} EXR maps", partial(open_dataset, package))
    yield Case(
        "Dataset[i]",
        "{}×{} EXR".format(*dataset[7].depth.shape[::-1]),
        lambda: dataset[7].depth,
        {"OpenEXR": partial(peer.depth, 7)},
        lambda ours, theirs: np.array_equal(np.nan_to_num(ours), theirs),
    )


def expression_cases(count):
    a, b, clip = random_poses(count), random_poses(count, 1), np.arange(count) // 50
    matrices, clock = geometry.pose_to_matrix(a), EPOCH_NS + np.arange(count) * 5_000_000
    at_ns = np.maximum(clock - 1_234_567, clock[0])
    table = pl.DataFrame(
        {"clip": clip, "timestamp_ns": clock, "at_ns": at_ns, "world_from_cam": a, "b": b, "matrix": matrices}
    )
    for expression, arguments in [
        (expr.compose("world_from_cam", "b"), (a, b)),
        (expr.relative("world_from_cam", "b"), (a, b)),
        (expr.invert(), (a,)),
        (expr.rotation_angle(), (a,)),
        (expr.pose_to_matrix(), (a,)),
        (expr.matrix_to_pose("matrix"), (matrices,)),
        (expr.path_length(), (a,)),
        (expr.interpolate("timestamp_ns", "world_from_cam", "at_ns"), (clock, a, at_ns)),
    ]:
        name = expression.meta.output_name()
        function = partial(getattr(geometry, name.replace("interpolate", "interpolate_poses")), *arguments)
        ours = partial(table.select, expression)
        yield Case(f"expr.{name}", f"{count:,} poses", ours, floor=("its numpy function", function))
    peer = {"numpy": lambda: a[:, :3].copy()}
    yield Case("expr.position", f"{count:,} poses", partial(table.select, expr.position()), peer, same)
    peer = {"numpy": lambda: np.linalg.norm(np.diff(a[:, :3], axis=0), axis=1) * 1e9 / np.diff(clock)}
    yield Case("expr.speed", f"{count:,} poses", lambda: table.select(expr.speed())[1:], peer, same)
    yield Case(
        "expr.angular_rate, grouped",
        f"{count // 50:,} groups of 50",
        lambda: table.group_by("clip", maintain_order=True).agg(expr.angular_rate().max()),
        {"scipy": partial(peers.fastest_turns_by_scipy, clock, a, clip)},
        same,
    )
    yield Case(
        "join_poses",
        f"{count:,} times",
        partial(join_poses, table.select(timestamp_ns="at_ns"), table),
        {"scipy": partial(peers.poses_at_by_scipy, clock, a, at_ns)},
        same_poses,
    )
