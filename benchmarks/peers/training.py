"""Training sets with today's best libraries, on every core: covisibility CAPTURE OUT.npy | export CAPTURE OUT."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.peers.check import CORES, Capture

EXPORTED = (640, 360)


def shrink(depth, k, size):
    """The nearest stored pixel to each new pixel's centre, and the intrinsics that go with it."""
    scale = np.array(size) / depth.shape[::-1]
    columns, rows = (((np.arange(n) + 0.5) / s).astype(int) for n, s in zip(size, scale, strict=True))
    return depth[np.ix_(rows, columns)], np.r_[k[:2] * scale, (np.array(k[2:]) + 0.5) * scale - 0.5]


def all_pairs(maps, k, poses):
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def count(maps, fx, fy, cx, cy, poses, inverses, rtol, half):
        frames, height, width = maps.shape
        out = np.zeros((frames, frames), np.float32)
        for i in numba.prange(frames):
            v, u = np.nonzero(maps[i])
            z = maps[i].ravel()[v * width + u]
            x, y = ((u - cx) / fx * z).astype(np.float32), ((v - cy) / fy * z).astype(np.float32)
            at, moved = np.empty(len(z), np.int32), np.empty(len(z), np.float32)
            for j in range(frames):
                m, other, seen = (inverses[j] @ poses[i]).astype(np.float32), maps[j].ravel(), 0
                for n in range(len(z)):  # Free of branches and gathers, so that it vectorises.
                    moved[n] = pz = m[2, 0] * x[n] + m[2, 1] * y[n] + m[2, 2] * z[n] + m[2, 3]
                    over = np.float32(1) / max(pz, np.float32(1e-9))
                    pu = fx * (m[0, 0] * x[n] + m[0, 1] * y[n] + m[0, 2] * z[n] + m[0, 3]) * over + cx + half
                    pv = fy * (m[1, 0] * x[n] + m[1, 1] * y[n] + m[1, 2] * z[n] + m[1, 3]) * over + cy + half
                    inside = (pz > 0) & (pu >= 0) & (pu < width) & (pv >= 0) & (pv < height)
                    at[n] = np.int32(pv) * width + np.int32(pu) if inside else -1
                for n in range(len(z)):
                    if at[n] >= 0:
                        seen += (other[at[n]] > 0) & (abs(moved[n] - other[at[n]]) <= rtol * moved[n])
                out[i, j] = seen / max(len(z), 1)
        return out

    return count(maps, *np.float32(k), poses, np.linalg.inv(poses), np.float32(0.05), np.float32(0.5))


def small_maps(root, indexes):
    capture = Capture(root)
    return [shrink(capture.depth(index), np.array(capture.k), (224, 126)) for index in indexes]


def shares_of(work, root, *arguments):
    spans = np.array_split(range(len(Capture(root).frames)), CORES)
    with ProcessPoolExecutor(CORES) as pool:
        jobs = [pool.submit(work, root, *arguments, span) for span in spans]
        return [row for job in jobs for row in job.result()]


def covisibility(root, out):
    """OpenEXR + numba."""
    small = shares_of(small_maps, root)
    np.save(out, all_pairs(np.stack([depth for depth, _ in small]), small[0][1], Capture(root).poses))


def pictures(root, frames, size, pixel_format):
    """Of ascending video frames, with one seek."""
    import av

    with av.open(str(root / "video.mp4")) as video:
        stream, wanted = video.streams.video[0], set(frames)
        stream.thread_count, scaler = 1, av.video.reformatter.VideoReformatter()
        video.seek(int(frames[0] / stream.average_rate / stream.time_base), stream=stream)
        for picture in video.decode(stream):
            if (frame := round(picture.time * stream.average_rate)) in wanted:
                yield scaler.reformat(picture, *size, pixel_format, interpolation="AREA").to_ndarray()
            if frame == frames[-1]:
                return


def export_span(root, out, indexes):
    import cv2
    import OpenEXR

    cv2.setNumThreads(1)
    capture, rows = Capture(root), []
    frames = [capture.frames[index] for index in indexes]
    for index, frame, bgr in zip(indexes, frames, pictures(root, frames, EXPORTED, "bgr24"), strict=True):
        depth, k = shrink(capture.depth(index), np.array(capture.k), EXPORTED)
        names = {"image": f"images/{frame:06}.jpg", "depth": f"depth/{frame:06}.exr"}
        cv2.imwrite(str(out / names["image"]), bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])
        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
        OpenEXR.File(header, {"Y": np.ascontiguousarray(depth)}).write(str(out / names["depth"]))
        camera = dict(zip(("fl_x", "fl_y", "cx", "cy"), k.tolist(), strict=True))
        rows.append(names | camera | {"transform_matrix": capture.poses[index].tolist()})
    return rows


def export(root, out):
    """JPEGs, float32 EXRs and cameras: PyAV + OpenCV + OpenEXR."""
    for folder in ("images", "depth"):
        (out / folder).mkdir(parents=True)
    (out / "scene_meta.json").write_text(json.dumps({"frames": shares_of(export_span, root, out)}))


opened = cache(Capture)


class Items:
    """A map-style dataset that loads the frames of each given list."""

    def __init__(self, root, lists, size):
        self.root, self.lists, self.size = root, lists, size

    def __len__(self):
        return len(self.lists)


class CaptureClips(Items):
    def __getitem__(self, item):
        import cv2

        capture, indexes = opened(self.root), self.lists[item]
        colors = pictures(self.root, [capture.frames[index] for index in indexes], self.size, "rgb24")
        maps = [cv2.resize(capture.depth(index), self.size, interpolation=cv2.INTER_NEAREST_EXACT) for index in indexes]
        return {"color": np.stack(list(colors)), "depth": np.stack(maps), "pose": capture.poses[indexes]}


class SceneViews(Items):
    def __init__(self, root, lists, size):
        super().__init__(root, lists, size)
        self.frames = json.loads((root / "scene_meta.json").read_text())["frames"]

    def __getitem__(self, item):
        import cv2
        import OpenEXR

        frames, colors, maps = [self.frames[index] for index in self.lists[item]], [], []
        for frame in frames:
            rgb = cv2.imread(str(self.root / frame["image"]), cv2.IMREAD_COLOR_RGB)
            z = OpenEXR.File(str(self.root / frame["depth"])).channels()["Y"].pixels
            colors.append(cv2.resize(rgb, self.size, interpolation=cv2.INTER_AREA))
            maps.append(cv2.resize(z, self.size, interpolation=cv2.INTER_NEAREST_EXACT))
        poses = np.array([frame["transform_matrix"] for frame in frames])
        return {"color": np.stack(colors), "depth": np.stack(maps), "pose": poses}


if __name__ == "__main__":
    {"covisibility": covisibility, "export": export}[sys.argv[1]](*map(Path, sys.argv[2:]))
