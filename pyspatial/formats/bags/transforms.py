"""Poses in a bag: those of one topic, and the tree of frames that /tf and /tf_static make."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from pyspatial.errors import DataError
from pyspatial.formats.bags.bag import Bag
from pyspatial.formats.bags.pose_messages import read_samples
from pyspatial.geometry.poses import IDENTITY, compose, relative
from pyspatial.model.timeline import Timeline
from pyspatial.schema import Ints, Poses


@dataclass(frozen=True)
class Motion:
    """Of the frame `child` in the frame `parent`, in the order of time. A pose that is no rotation is NaN."""

    parent: str
    child: str
    """Empty where the message does not say."""
    timestamp_ns: Ints
    parent_from_child: Poses

    @cached_property
    def is_fixed(self) -> bool:
        """Before tf2, fixed links were published over and over on /tf."""
        return bool((self.parent_from_child == self.parent_from_child[0]).all())

    def at(self, timestamp_ns: Ints) -> Poses:
        if self.is_fixed:
            return self.parent_from_child[0]
        return Timeline.of_times(self.timestamp_ns).poses_at(self.parent_from_child, timestamp_ns)


def read_motion(bag: Bag, topic: str) -> Motion:
    motions = _motions(bag, [topic])
    if len(motions) > 1:
        listed = ", ".join(f"{motion.child or 'a body'} in {motion.parent}" for motion in motions)
        raise DataError(f"{bag.path}: {topic} mixes the poses of {listed}. Filter the bag to one.", "mixed-frames")
    return motions[0]


class Tree:
    def __init__(self, bag: Bag, topics: Collection[str]) -> None:
        self._published = {
            (link.parent, link.child): link for link in _motions(bag, topics) if link.parent and link.child
        }
        self.links = {child: link for (_, child), link in self._published.items()}
        """Each frame's link to its parent."""

    def paths(self) -> list[str]:
        """As `parent.child`: each frame that moves, from its parent, and from its root if the parent moves too."""
        moving = [link for link in self._published.values() if not link.is_fixed]
        ends = {(top.parent, link.child) for link in moving for top in (link, *self._moving_root(link))}
        return sorted(map(".".join, ends))

    def chain(self, frame: str) -> list[Motion]:
        """The links from a frame up to its root."""
        links: dict[str, Motion] = {}
        while frame in self.links and frame not in links:
            links[frame] = self.links[frame]
            frame = links[frame].parent
        return list(links.values())

    def fixed(self, a: str, b: str) -> Poses | None:
        """`a_from_b`, if only fixed links lie between the two."""
        sides = self._sides(a, b)
        if sides is None or not all(link.is_fixed for side in sides for link in side):
            return None
        return self._along(sides, np.zeros(1, np.int64))

    def motion(self, parent: str, child: str) -> Motion | None:
        """At the stamps of the moving link that is nearest to `child`, where the others have a pose too."""
        sides = self._sides(parent, child)
        moving = [link for link in [*sides[1], *sides[0][::-1]] if not link.is_fixed] if sides else []
        if not sides or not moving:
            return None
        poses = self._along(sides, timestamp_ns := moving[0].timestamp_ns)
        known = ~np.isnan(poses[:, 6])
        return Motion(parent, child, timestamp_ns[known], poses[known]) if known.any() else None

    def _moving_root(self, link: Motion) -> list[Motion]:
        above = self.chain(link.parent)
        return [] if all(each.is_fixed for each in above) else above[-1:]

    def _sides(self, a: str, b: str) -> tuple[list[Motion], list[Motion]] | None:
        """The links from each frame up to the nearest that they share."""
        if link := self._published.get((a, b)):  # Two publishers may each give one frame a parent.
            return [], [link]
        above_a, above_b = self.chain(a), self.chain(b)
        frames_a, frames_b = [a, *(link.parent for link in above_a)], [b, *(link.parent for link in above_b)]
        shared = next((frame for frame in frames_a if frame and frame in frames_b), None)
        return None if shared is None else (above_a[: frames_a.index(shared)], above_b[: frames_b.index(shared)])

    @staticmethod
    def _along(sides: tuple[list[Motion], list[Motion]], at_ns: Ints) -> Poses:
        return relative(*(reduce(compose, (link.at(at_ns) for link in side[::-1]), IDENTITY) for side in sides))


def _motions(bag: Bag, topics: Collection[str]) -> list[Motion]:
    motions = []
    for (parent, child), samples in read_samples(bag, topics).items():
        order = np.argsort(samples.stamps, kind="stable")
        poses = np.asarray(samples.numbers).reshape(-1, 7)[order]
        with np.errstate(invalid="ignore", divide="ignore"):
            poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        poses[~np.isfinite(poses).all(axis=1)] = np.nan
        motions.append(Motion(parent, child, np.asarray(samples.stamps)[order], poses))
    return motions
