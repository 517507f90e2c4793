"""Stored values that are not the scene: marks for invalid pixels, a sky, a viewmodel."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.depth_evidence import MapPair, relative_changes
from pyspatial.model.profile import DepthSpec
from pyspatial.schema import Bools, Float32s
from pyspatial.thresholds import LEAST_MARKED_SHARE, MARK_GAP, SKY_RATIO, VIEWMODEL_RATIO

_MOST_SHARE = 0.6


@dataclass(frozen=True)
class Cluster:
    """Values at one end of the range, parted from the scene by a gap, that stay put while the scene changes."""

    inner_edge: float
    scene_edge: float

    @property
    def gap(self) -> float:
        return max(self.inner_edge / self.scene_edge, self.scene_edge / self.inner_edge)

    @property
    def limit(self) -> float:
        """A little way into the gap: the scene may come closer in frames that were not sampled."""
        margin = min(math.sqrt(self.gap), 1.1 if self.gap < SKY_RATIO else 2.0)
        return self.inner_edge * margin if self.scene_edge > self.inner_edge else self.inner_edge / margin


@dataclass(frozen=True)
class SpecialValues:
    """Which end is near and which is far is not known until the kind of depth is."""

    invalid: list[float]
    low: Cluster | None
    high: Cluster | None

    def stored_spec(self) -> DepthSpec:
        """What to leave out of the evidence, in stored units."""
        near, far = self.low.limit if self.low else 0.0, self.high.limit if self.high else math.inf
        return DepthSpec(invalid=self.invalid, near=near, far=far)

    def applied_to(self, spec: DepthSpec) -> DepthSpec:
        """`spec`, whose kind and scale are settled, with the marks, the viewmodel and the sky left out."""
        is_inverse = spec.kind == "inverse"
        viewmodel, sky = (self.high, self.low) if is_inverse else (self.low, self.high)

        def distance(cluster: Cluster) -> float:
            return float(f"{(cluster.limit / abs(spec.scale)) ** (-1 if is_inverse else 1):.3g}")

        return replace(
            spec,
            invalid=sorted({*spec.invalid, *(self.invalid if spec.scale > 0 and not spec.offset else ())}),
            near=spec.near or (distance(viewmodel) if viewmodel else 0.0),
            far=distance(sky) if sky and sky.gap >= SKY_RATIO and spec.far == math.inf else spec.far,
        )


def find_special_values(pairs: list[MapPair], known_invalid: list[float]) -> SpecialValues:
    a, b = np.stack([pair.coarse_a for pair in pairs]), np.stack([pair.coarse_b for pair in pairs])
    values = np.sort(np.concatenate([a[(a > 0) & np.isfinite(a)], b[(b > 0) & np.isfinite(b)]]))
    invalid = sorted({*known_invalid, *map(float, _marks(values))})
    values = values[~np.isin(values, invalid)]
    a, b = (np.where(np.isin(maps, invalid), np.float32(np.nan), maps) for maps in (a, b))
    low, high = _cluster(values, a, b), _cluster(values[::-1], a, b)
    is_apart = not (low and high) or low.scene_edge < high.scene_edge
    return SpecialValues(invalid, low, high) if is_apart else SpecialValues(invalid, None, None)


def _marks(values: Float32s) -> list[np.float32]:
    """An extreme value that stands far off, or is far more common than its neighbours, as a clipped range is."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 20:
        return []
    marks = []
    for end, inward in ((0, slice(1, 9)), (-1, slice(-2, -10, -1))):
        gap = abs(math.log(distinct[end]) - math.log(distinct[inward][0]))
        is_common = counts[end] > max(LEAST_MARKED_SHARE * len(values), 50 * counts[inward].max())
        if is_common or (gap > math.log(MARK_GAP) and counts[end] >= 10) or distinct[end] == 65535:
            marks.append(distinct[end])
    return marks


def _cluster(values: Float32s, a: Float32s, b: Float32s) -> Cluster | None:
    """The largest such cluster at the start of sorted `values`."""
    # A gap may hold a few strays, such as pixels on an edge.
    strays = len(values) // 20_000 + 1
    starts = np.arange(int(LEAST_MARKED_SHARE * len(values)), int(_MOST_SHARE * len(values)))
    gaps = np.abs(np.log(values[starts + strays]) - np.log(values[starts]))
    wide = np.flatnonzero(gaps > math.log(VIEWMODEL_RATIO))
    for start in starts[wide[np.argsort(-gaps[wide])]][: 4 * strays]:
        cluster = Cluster(float(values[start]), float(values[start + strays]))
        if _stays_put(cluster, a, b):
            return cluster
    return None


def _stays_put(cluster: Cluster, a: Float32s, b: Float32s) -> bool:
    def is_member(maps: Float32s) -> Bools:
        return (maps > 0) & (maps < cluster.limit) if cluster.scene_edge > cluster.inner_edge else maps > cluster.limit

    in_a, in_b = is_member(a), is_member(b)
    own, others = (relative_changes(a[mask], b[mask]) for mask in (in_a & in_b, ~in_a & ~in_b))
    if not (len(own) > 0.5 * in_a.sum() and len(others)):
        return False
    is_everywhere = in_a.any(axis=(1, 2)).mean() > 0.5 or cluster.gap >= SKY_RATIO
    return bool(is_everywhere and np.median(own) < np.quantile(others, 0.7) / 3)
