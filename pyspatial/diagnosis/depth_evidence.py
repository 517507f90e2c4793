"""Evidence from depth maps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.calibration import MAX_LAG_FRAMES
from pyspatial.diagnosis.evidence import Evidence, SampledPair
from pyspatial.diagnosis.sampling import is_unordered, nearest_views, spread_by_motion, turn_rad
from pyspatial.io.pictures import Size
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec
from pyspatial.model.resampling import on_raster, pinhole, resampler
from pyspatial.schema import Bools, Float32s, Poses
from pyspatial.thresholds import MAX_TURN_RAD

POINTS_A_PAIR = 512
_GRID_PIXELS = 20_000
_GAPS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_ENOUGH_CHANGE = ((0.02, np.radians(4)), (0.06, np.radians(12)))
"""A near and a far partner: the first whose depth or direction differs this much."""
_CHANCE_ERROR = 0.12
"""A search through thousands of hypotheses comes this close by chance, however different the views."""
_LEAST_POINTS = 32


@dataclass(frozen=True)
class MapPair:
    """Two maps as `read_values` gives them, the first on a coarse grid only."""

    frames: tuple[int, int]
    stride: int
    coarse_a: Float32s
    map_b: Float32s

    @property
    def coarse_b(self) -> Float32s:
        return _coarse(self.map_b, self.stride)


def choose_pairs(dataset: Dataset) -> list[MapPair]:
    """Pairs that have moved enough to tell hypotheses apart, and not so much that they no longer overlap."""
    poses, count = dataset.world_from_cam, len(dataset.files)
    if count < 2:
        return []
    if is_unordered(poses):
        anchors = spread_by_motion(poses).tolist()
        return read_pairs(dataset, [(a, b) for a in anchors for b in nearest_views(poses, a)])
    # Near its ends, a lag would leave a frame without a pose.
    first, stride = min(count // 8, MAX_LAG_FRAMES), _stride(dataset)
    last = count - 1 - first
    anchors = (first + spread_by_motion(poses[first : last + 1])).tolist()
    firsts = {a: _coarse(z, stride).copy() for a, z in read_values(dataset, anchors).items()}
    chosen: dict[int, list[MapPair]] = {a: [] for a in firsts}
    satisfied = dict.fromkeys(firsts, 0)
    for gap in _GAPS:
        # Each anchor looks towards the side that has more frames.
        partners = {
            a: min(a + gap, last) if 2 * a < count else max(a - gap, first)
            for a in firsts
            if satisfied[a] < len(_ENOUGH_CHANGE) and gap // 2 < max(a - first, last - a)
        }
        partners = {a: b for a, b in partners.items() if not chosen[a] or turn_rad(poses[a], poses[b]) < MAX_TURN_RAD}
        maps = read_values(dataset, partners.values())
        for a, b in partners.items():
            if b == a or b not in maps:
                continue
            pair = MapPair((a, b), stride, firsts[a], maps[b])
            # A partner that has not changed enough stands in until a later one has.
            chosen[a][satisfied[a] :] = [pair]
            change, turn = _ENOUGH_CHANGE[satisfied[a]]
            changes = relative_changes(pair.coarse_a, pair.coarse_b)
            has_changed = len(changes) and np.sort(changes)[len(changes) * 6 // 10] > change
            satisfied[a] += bool(has_changed or turn_rad(poses[a], poses[b]) > turn)
    return [pair for pairs in chosen.values() for pair in pairs]


def read_pairs(dataset: Dataset, frames: list[tuple[int, int]]) -> list[MapPair]:
    maps, stride = read_values(dataset, (frame for pair in frames for frame in pair)), _stride(dataset)
    return [MapPair((a, b), stride, _coarse(maps[a], stride).copy(), maps[b]) for a, b in frames if {a, b} <= {*maps}]


def wider_pairs(dataset: Dataset, pairs: list[MapPair], world_from_cam: Poses, distance: float) -> list[MapPair]:
    """For each anchor, the longest baseline that still overlaps, in a scene this far away. Scale shows best there."""
    anchors, partners, poses = {pair.frames[0]: pair for pair in pairs}, {}, world_from_cam
    for a in anchors:
        nearby = np.arange(max(a - _GAPS[-1], 0), min(a + _GAPS[-1] + 1, len(poses)))
        baselines = np.linalg.norm(poses[nearby, :3] - poses[a, :3], axis=1)
        overlaps = (turn_rad(poses[a], poses[nearby]) < MAX_TURN_RAD * 0.7) & (baselines < 0.3 * distance)
        partners[a] = int(nearby[np.where(overlaps, baselines, -1).argmax()]) if overlaps.any() else a
    maps, known = read_values(dataset, partners.values()), {pair.frames for pair in pairs}
    return [
        replace(anchors[a], frames=(a, b), map_b=maps[b])
        for a, b in partners.items()
        if a != b and b in maps and (a, b) not in known
    ]


def depth_evidence(dataset: Dataset, pairs: list[MapPair], is_scene: Callable[[Float32s], Bools]) -> Evidence | None:
    """None if no pair has valid depth. It blanks what is not the scene in the pairs' maps."""
    random, sampled = np.random.default_rng(0), []
    for pair in pairs:
        np.copyto(pair.map_b, np.nan, where=~is_scene(pair.map_b))
        coarse_a = np.where(is_scene(pair.coarse_a), pair.coarse_a, np.float32(np.nan))
        if len(valid := np.flatnonzero(~np.isnan(coarse_a))) < _LEAST_POINTS or np.isnan(pair.coarse_b).all():
            continue
        picked = random.permutation(valid)[:POINTS_A_PAIR]
        v, u = np.array(np.unravel_index(picked, coarse_a.shape)) * pair.stride + pair.stride // 2
        points = np.stack([u, v, coarse_a.ravel()[picked]], axis=1).astype(np.float32)
        # Not the median: level ground looks the same from every step along it, and may be most of the view.
        changes = np.sort(np.append(relative_changes(coarse_a, pair.coarse_b), _CHANCE_ERROR))
        unmoved_error = min(float(changes[len(changes) * 7 // 10]), _CHANCE_ERROR)
        sampled.append(SampledPair(pair.frames, points, pair.map_b, unmoved_error))
    return Evidence.of(sampled, dataset, dataset.ticks, dataset.cameras) if sampled else None


def scene_test(*specs: DepthSpec) -> Callable[[Float32s], Bools]:
    """Which of the values that `read_values` gives are scene by all of these."""
    ranges = []
    for spec in specs:
        with np.errstate(divide="ignore"):
            limits = np.array([spec.near, spec.far], np.float64)
            ranges.append(abs(spec.scale) * (1 / limits[::-1] if spec.kind == "inverse" else limits))
    low, high = float(max(low for low, _ in ranges)), float(min(high for _, high in ranges))

    def is_scene(values: Float32s) -> Bools:
        valid = (values > low) & (values < high)
        for invalid in {mark for spec in specs for mark in _as_values(spec, np.array(spec.invalid, np.float32))}:
            valid &= values != invalid
        return valid

    return is_scene


def relative_changes(a: Float32s, b: Float32s) -> Float32s:
    """How much each pixel differs between two maps, where both have a value."""
    both = (a > 0) & (b > 0) & np.isfinite(a) & np.isfinite(b)
    return np.abs(a[both] - b[both]) / np.maximum(a[both], b[both])


def read_values(dataset: Dataset, indices: Iterable[int]) -> dict[int, Float32s]:
    """The stored maps, upright, on one raster, and without the profile's offset and sign.

    One that is broken is left out, and so is one of another size, unless the cameras have several.
    """
    wanted, spec, sizes = sorted(set(indices)), dataset.profile.depth, dataset.trajectory.cameras.size
    any_size = sizes is not None and (sizes != sizes[:1]).any()
    return {
        index: np.ascontiguousarray(_as_values(spec, _stretched(z[::-1] if spec.bottom_first else z, dataset.size)))
        for index, z in zip(wanted, dataset.store.read_many(wanted), strict=True)
        if z is not None and (any_size or z.shape[::-1] == dataset.size)
    }


def _stretched(values: Float32s, size: Size) -> Float32s:
    stored = pinhole(np.array([1.0, 1, 0, 0]), (values.shape[1], values.shape[0]))
    return resampler(stored, on_raster(stored, size)).depth(values)


def _as_values(spec: DepthSpec, stored: Float32s) -> Float32s:
    if spec.scale > 0 and not spec.offset:
        return stored
    return np.where(stored == 0, 0, stored - np.float32(spec.offset)) * np.float32(np.sign(spec.scale))


def _stride(dataset: Dataset) -> int:
    return max(round((dataset.size[0] * dataset.size[1] / _GRID_PIXELS) ** 0.5), 1)


def _coarse(depth: Float32s, stride: int) -> Float32s:
    return depth[stride // 2 :: stride, stride // 2 :: stride]
