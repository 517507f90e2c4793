"""A dataset's colour, held against its depth and poses or else against its poses alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.checks import color_depth, color_pose
from pyspatial.checks.color_causes import find_cause
from pyspatial.checks.color_depth import ColorAgainstDepth
from pyspatial.checks.color_pose import ColorAgainstPoses
from pyspatial.checks.picture_faults import PictureFaults
from pyspatial.checks.picture_pairs import Views
from pyspatial.checks.reprojection import DepthView
from pyspatial.diagnosis.tracking import Mask
from pyspatial.errors import PyspatialError
from pyspatial.figures import Figure
from pyspatial.findings import Comparison, Finding
from pyspatial.geometry.time import mutually_nearest, nearest, usual_step
from pyspatial.io.picture import Gray, Measured
from pyspatial.io.pictures import PictureFiles
from pyspatial.model.dataset import Dataset
from pyspatial.model.resampling import fitted, on_raster, pinhole_for, resampler
from pyspatial.model.rig import MASK
from pyspatial.progress import track
from pyspatial.schema import Ints
from pyspatial.spans import runs_of, spread

_QUICK_RUNS, _QUICK_RUN_FRAMES, _QUICK_RUN_VIEWS, _QUICK_VIEWS = 8, 11, 3, 9


class ColorCheck:
    """`feed` it the colour stream's picture at each of `rows` in turn, in grey and at `size`, and then `judge`.

    A caller that decodes only some rows names them in `among`. `quick` takes a few runs that are cheap to decode.
    """

    def __init__(
        self, dataset: Dataset, among: Ints | None = None, *, quick: bool = False, with_depth: bool = True
    ) -> None:
        assert dataset.color_stream
        self._dataset, self._stream = dataset, dataset.color_stream
        stream, store = self._stream, self._stream.store
        among = np.arange(len(stream)) if among is None else np.unique(among)
        posed = np.intersect1d(among, self._posed_rows())
        runs = _cheap_runs(posed, store.keyframes) if quick else [posed]
        self._view_rows, self._posed_count = np.concatenate(runs), len(posed)
        self._view_of = {row: index for index, row in enumerate(self._view_rows.tolist())}

        self._depth_rows = np.full(len(self._view_rows), -1)
        if with_depth and len(dataset.files):
            self._depth_rows = nearest(dataset.ticks, stream.ticks[self._view_rows], dataset.timeline.max_skew)
        anchors = np.flatnonzero(self._depth_rows >= 0)
        # Shrunk by a whole factor, fine texture keeps its look as it moves.
        self.size = fitted(store.size, max(store.size) // -(-max(store.size) // color_depth.SIDE_PX))
        uses_depth = len(anchors) * color_depth.SPAN_VIEWS > len(self._view_rows) and self._is_dense(anchors)
        self.size = self.size if uses_depth else fitted(store.size, color_pose.SIDE_PX)
        # Between its posed frames, the decoder itself tells of damage.
        reads_all = not quick and (uses_depth or isinstance(store, PictureFiles))
        self.rows: Ints = among if reads_all else self._view_rows

        self._faults = PictureFaults(store, stream.frame)
        self._mask_errors: dict[int, PyspatialError] = {}
        self._cameras = dataset.cameras_of(stream).take(self._view_rows).resized(self.size)
        self.method: ColorAgainstDepth | ColorAgainstPoses | None = None
        if len(self._view_rows) < 2 or self._cameras.at(0) is None:
            return
        views = self._views(np.repeat(np.arange(len(runs)), list(map(len, runs))))
        if uses_depth:
            self.method = ColorAgainstDepth(replace(views, cameras=self._pinholes()), anchors, self._depth, self._read)
        else:
            self.method = ColorAgainstPoses(views, self._still)

    def feed(self, picture: Measured[Gray]) -> None:
        index = self._view_of.get(picture.row)
        if self._faults.feed(picture) and self.method and index is not None and picture.value is not None:
            self.method.feed(index, self._as_compared(index, picture.value))

    def decode(self) -> None:
        """Feed it from the stream."""
        with track("Checking colour", len(self.rows)) as advance:
            for picture in self._stream.store.gray(self.rows.tolist(), self.size):
                self.feed(picture)
                advance(1)

    def judge(self, *, explain: bool = True, fit_camera: bool = True) -> tuple[Comparison, list[Finding]]:
        """Leave out `explain` where depth and poses disagree with each other, as colour then shows no cause.

        Leave out `fit_camera` where they have a slighter flaw, which a camera for the colour would absorb.
        """
        findings = list(self._faults.findings())
        if (method := self.method) is None:
            return Comparison.unmeasured(ColorAgainstPoses.streams, self._why_not()), findings
        links = method.links
        found = (
            method.findings(find_cause(method, fit_camera) if explain else None, is_depth_sound=explain)
            if isinstance(method, ColorAgainstDepth)
            else method.findings(explain)
        )
        findings += map(self._unless_frames_are_lost, found)
        findings += self._faults.repeats(method.views, self._view_rows, links.b, method.distance)
        comparison = links.comparison(method.streams, method.unit, method.views, findings, method.why_none)
        if frames := sorted(self._mask_errors):
            findings.append(replace(Finding.from_error(self._mask_errors[frames[0]]), frames=frames))
        coverage = (comparison.coverage or 0) * len(self._view_rows) / self._posed_count
        unseen = method.unseen() if comparison.verdict == "agree" and isinstance(method, ColorAgainstPoses) else []
        return replace(comparison, coverage=coverage, unseen=unseen), findings

    def figures(self, comparison: Comparison, findings: Sequence[Finding]) -> Iterator[Figure]:
        from pyspatial.checks.color_figures import color_figures

        if self.method:
            yield from color_figures(self.method, comparison, findings, self._read)

    def _unless_frames_are_lost(self, finding: Finding) -> Finding:
        """A video that lost frames runs ahead from there on, and no lag brings them back."""
        store, last = self._stream.store, self._dataset.trajectory.frame.max()
        if finding.cause != "lag" or isinstance(store, PictureFiles) or len(store) > last:
            return finding
        facts = finding.message.rpartition(". ")[0]
        return replace(finding, message=f"{facts}. The video has lost frames: restore the whole of it.", cause=None)

    def _why_not(self) -> str:
        if len(self._view_rows) < 2:
            return "fewer than two pictures have a pose"
        if self._cameras.intrinsics is None:
            return "there are no intrinsics: give --intrinsics fx,fy,cx,cy"
        return f"the camera model {self._cameras.model} is not supported"

    def _posed_rows(self) -> Ints:
        """Where poses are fewer than pictures, those between them are left out: a hand shakes in that time."""
        ticks, pose_ticks = self._stream.ticks, self._dataset.timeline.pose_ticks
        rows = np.flatnonzero(~np.isnan(self._dataset.poses_of(self._stream)[:, 6]))
        are_sparse = usual_step(pose_ticks) > 1.5 * usual_step(ticks)
        return np.intersect1d(rows, mutually_nearest(ticks, pose_ticks)[0]) if are_sparse else rows

    def _is_dense(self, anchors: Ints) -> bool:
        """A lidar's points lie too far apart to carry a picture's detail."""
        valid = [depth.z > 0 for depth in map(self._depth, spread(anchors.tolist(), 3)) if depth]
        return any((each[:, 2:] & each[:, :-2]).sum() > each.sum() / 3 for each in valid)

    def _views(self, run: Ints) -> Views:
        dataset, stream, rows = self._dataset, self._stream, self._view_rows
        timeline = dataset.timeline
        path = timeline.pose_ticks, dataset.poses_of(replace(stream, ticks=timeline.pose_ticks))
        step = usual_step(stream.ticks[rows]) / timeline.ticks_per_unit, timeline.unit
        is_loose = isinstance(stream.store, PictureFiles) and timeline.unit == "frames"
        poses = dataset.poses_of(stream)[rows]
        return Views(stream.frame[rows], poses, self._cameras, stream.ticks[rows], path, run, is_loose, step)

    def _pinholes(self) -> Cameras:
        if not self._cameras.is_distorted:
            return self._cameras
        cameras = filter(None, map(self._cameras.at, range(len(self._view_rows))))
        return Cameras(np.array([pinhole_for(camera).intrinsics for camera in cameras]), self._cameras.size)

    def _as_compared(self, index: int, gray: Gray) -> Gray:
        """Depth is moved between pinholes, so for that a picture loses its distortion."""
        if isinstance(self.method, ColorAgainstDepth) and self._cameras.is_distorted:
            camera = self._cameras.at(index)
            assert camera
            return resampler(camera, pinhole_for(camera)).color(np.dstack([gray] * 3))[..., 0]
        return gray

    def _read(self, indices: Sequence[int]) -> dict[int, Gray]:
        pictures = self._stream.store.gray(self._view_rows[list(indices)].tolist(), self.size)
        found = zip(indices, pictures, strict=True)
        return {index: self._as_compared(index, each.value) for index, each in found if each.value is not None}

    def _depth(self, index: int) -> DepthView | None:
        dataset, row = self._dataset, int(self._depth_rows[index])
        try:
            z, camera = dataset.depth(row), dataset.camera(row)
        except PyspatialError:
            return None  # The check of the depth names it.
        small = on_raster(camera, fitted(camera.size, max(self.size)))
        z = resampler(camera, small).depth(z)
        with self._reading_mask(index):
            if (moving := dataset.dynamic_mask(row, small)) is not None:
                z[moving] = np.nan
        return DepthView(z, list(small.intrinsics), dataset.world_from_cam[row])

    def _still(self, index: int) -> Mask | None:
        if (masks := self._dataset.stream(MASK)) is None:
            return None
        row = nearest(masks.ticks, self._stream.ticks[self._view_rows[[index]]], self._dataset.timeline.max_skew)[0]
        if row < 0:
            return None
        with self._reading_mask(index):
            moving = masks.store.read(int(row))
            lines, columns = (
                (2 * np.arange(wanted) + 1) * stored // (2 * wanted)
                for stored, wanted in zip(moving.shape, self.size[::-1], strict=True)
            )
            return ~moving.take(lines, axis=0).take(columns, axis=1)
        return None

    @contextmanager
    def _reading_mask(self, index: int) -> Iterator[None]:
        """A broken mask is its frame's fault, and the comparison goes on without it."""
        try:
            yield
        except PyspatialError as error:
            self._mask_errors[int(self._stream.frame[self._view_rows[index]])] = error


def _cheap_runs(rows: Ints, keyframes: Ints) -> list[Ints]:
    """A few of the rows that follow each of some key frames."""
    starts = np.unique(np.searchsorted(rows, keyframes))
    length = max(_QUICK_RUN_VIEWS, round(_QUICK_RUN_FRAMES / (usual_step(rows) or 1)))
    starts = np.array(spread(starts[starts + length <= len(rows)].tolist(), _QUICK_RUNS) or [0])
    length = max(length, -(-_QUICK_VIEWS // len(starts)))
    chosen = np.unique(starts[:, None] + np.arange(length))
    return [rows[run] for run in runs_of(chosen[chosen < len(rows)])] or [rows]
