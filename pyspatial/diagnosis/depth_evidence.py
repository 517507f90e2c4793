"""Evidence from depth maps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.evidence import Evidence, SampledPair
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.diagnosis.sampling import MAX_TURN_RAD, spread_by_motion, turn_rad
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec
from pyspatial.schema import Bools, Float32s

POINTS_A_PAIR = 768
_GRID_PIXELS = 20_000
_GAPS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_ENOUGH_CHANGE = ((0.02, np.radians(4)), (0.06, np.radians(12)))
"""A near and a far partner: the first whose depth or direction differs this much."""
_CHANCE_ERROR = 0.12
"""A search through thousands of readings comes this close by chance, however different the views."""
_LEAST_POINTS = 32


@dataclass(frozen=True)
class MapPair:
    """Two stored maps, the first on a coarse grid only."""

    frames: tuple[int, int]
    stride: int
    coarse_a: Float32s
    map_b: Float32s

    @property
    def coarse_b(self) -> Float32s:
        return _coarse(self.map_b, self.stride)


def choose_pairs(dataset: Dataset) -> list[MapPair]:
    """Pairs that have moved enough to tell readings apart, and not so much that they no longer overlap."""
    if len(dataset) < 2:
        return []
    stride = max(round((dataset.size[0] * dataset.size[1] / _GRID_PIXELS) ** 0.5), 1)
    poses, count = dataset.world_from_cam, len(dataset)
    anchors = {a: _coarse(z, stride).copy() for a, z in _read(dataset, spread_by_motion(poses).tolist()).items()}
    chosen: dict[int, list[MapPair]] = {a: [] for a in anchors}
    satisfied = dict.fromkeys(anchors, 0)
    for gap in _GAPS:
        # Each anchor looks towards the side that has more frames.
        partners = {
            a: min(a + gap, count - 1) if 2 * a < count else max(a - gap, 0)
            for a in anchors
            if satisfied[a] < len(_ENOUGH_CHANGE) and gap // 2 < max(a, count - 1 - a)
        }
        partners = {a: b for a, b in partners.items() if not chosen[a] or turn_rad(poses[a], poses[b]) < MAX_TURN_RAD}
        maps = _read(dataset, partners.values())
        for a, b in partners.items():
            if b == a or b not in maps:
                continue
            pair = MapPair((a, b), stride, anchors[a], maps[b])
            # A partner that has not changed enough stands in until a later one has.
            chosen[a][satisfied[a] :] = [pair]
            change, turn = _ENOUGH_CHANGE[satisfied[a]]
            changes = relative_changes(pair.coarse_a, pair.coarse_b)
            has_changed = len(changes) and np.sort(changes)[len(changes) * 6 // 10] > change
            satisfied[a] += bool(has_changed or turn_rad(poses[a], poses[b]) > turn)
    return [pair for pairs in chosen.values() for pair in pairs]


def wider_pairs(dataset: Dataset, pairs: list[MapPair], reading: Hypothesis) -> list[MapPair]:
    """For each anchor, the longest baseline that still overlaps under a first reading. Scale shows best there."""
    world_from_cam = reading.convention.to_world_from_cam(dataset.stored_poses)
    # With its lag, so that no partner lies past the end of the poses, where it would count against that lag.
    poses = dataset.timeline.poses_at(
        world_from_cam, dataset.ticks + round(reading.lag * dataset.timeline.ticks_per_unit)
    )
    anchors, partners = {pair.frames[0]: pair for pair in pairs}, {}
    for a, pair in anchors.items():
        if not len(values := pair.coarse_a[pair.coarse_a > 0]):
            continue
        distance = np.median(values) ** (-1 if reading.kind == "inverse" else 1) / reading.translation_factor
        nearby = np.arange(max(a - _GAPS[-1], 0), min(a + _GAPS[-1] + 1, len(poses)))
        baselines = np.linalg.norm(poses[nearby, :3] - poses[a, :3], axis=1)
        overlaps = (turn_rad(poses[a], poses[nearby]) < MAX_TURN_RAD * 0.7) & (baselines < 0.3 * distance)
        partners[a] = int(nearby[np.where(overlaps, baselines, -1).argmax()]) if overlaps.any() else a
    maps, known = _read(dataset, partners.values()), {pair.frames for pair in pairs}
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
        changes = relative_changes(coarse_a, pair.coarse_b)
        if len(changes) < _LEAST_POINTS:
            continue
        picked = random.permutation(np.flatnonzero(~np.isnan(coarse_a)))[:POINTS_A_PAIR]
        v, u = np.array(np.unravel_index(picked, coarse_a.shape)) * pair.stride + pair.stride // 2
        points = np.stack([u, v, coarse_a.ravel()[picked]], axis=1).astype(np.float32)
        # Not the median: level ground looks the same from every step along it, and may be most of the view.
        unmoved_error = min(float(np.sort(changes)[len(changes) * 7 // 10]), _CHANCE_ERROR)
        sampled.append(SampledPair(pair.frames, points, pair.map_b, unmoved_error))
    if not sampled:
        return None
    return Evidence(sampled, dataset.stored_poses, dataset.timeline, dataset.ticks, dataset.intrinsics, dataset.size)


def scene_test(spec: DepthSpec) -> Callable[[Float32s], Bools]:
    """Which stored values a profile counts as the scene."""
    with np.errstate(divide="ignore"):
        limits = np.array([spec.near, spec.far], np.float64)
        low, high = spec.scale / limits[::-1] if spec.kind == "inverse" else spec.scale * limits

    def is_scene(values: Float32s) -> Bools:
        valid = (values > float(low)) & (values < float(high))
        for invalid in spec.invalid:
            valid &= values != invalid
        return valid

    return is_scene


def relative_changes(a: Float32s, b: Float32s) -> Float32s:
    """How much each pixel differs between two maps, where both have a value."""
    both = (a > 0) & (b > 0) & np.isfinite(a) & np.isfinite(b)
    return np.abs(a[both] - b[both]) / np.maximum(a[both], b[both])


def _read(dataset: Dataset, indices: Iterable[int]) -> dict[int, Float32s]:
    """The stored maps, less those that are broken or of another size."""
    wanted = sorted(set(indices))
    maps = zip(wanted, dataset.store.read_many(wanted), strict=True)
    return {index: z for index, z in maps if z is not None and z.shape[::-1] == dataset.size}


def _coarse(depth: Float32s, stride: int) -> Float32s:
    return depth[stride // 2 :: stride, stride // 2 :: stride]
