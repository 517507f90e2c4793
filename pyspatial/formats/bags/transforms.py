"""Poses in a bag: those of one topic, and the tree of frames that /tf and /tf_static make."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from pyspatial.errors import DataError
from pyspatial.formats.bags.bag import Bag, frame_id, stamp_ns
from pyspatial.geometry.poses import IDENTITY, compose, interpolate_poses, relative
from pyspatial.geometry.time import bridged_gap_ns
from pyspatial.schema import Ints, Poses

POSE_TYPES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
TF_TYPES = ("TFMessage", "tfMessage")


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
        key_ns, rows = np.unique(self.timestamp_ns, return_index=True)
        return interpolate_poses(key_ns, self.parent_from_child[rows], timestamp_ns, max_gap_ns=bridged_gap_ns(key_ns))


class _Samples:
    def __init__(self) -> None:
        self.stamps, self.numbers = array("q"), array("d")

    def add(self, message: Any) -> None:
        if hasattr(message, "transform"):
            t, q = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            t, q = pose.position, pose.orientation
        self.stamps.append(stamp_ns(message))
        self.numbers.extend((t.x, t.y, t.z, q.x, q.y, q.z, q.w))

    def motion(self, parent: str, child: str) -> Motion:
        order = np.argsort(self.stamps, kind="stable")
        poses = np.asarray(self.numbers).reshape(-1, 7)[order]
        with np.errstate(invalid="ignore", divide="ignore"):
            poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        poses[~np.isfinite(poses).all(axis=1)] = np.nan
        return Motion(parent, child, np.asarray(self.stamps)[order], poses)


def read_motion(bag: Bag, topic: str) -> Motion:
    links: dict[tuple[str, str], _Samples] = defaultdict(_Samples)
    for _, _, message in bag.messages([topic]):
        links[_frames(message)].add(message)
    if len(links) > 1:
        listed = ", ".join(f"{child or 'a body'} in {parent}" for parent, child in links)
        raise DataError(f"{bag.path}: {topic} mixes the poses of {listed}. Filter the bag to one.", "mixed-frames")
    return next(samples.motion(*frames) for frames, samples in links.items())


class Tree:
    def __init__(self, bag: Bag) -> None:
        links: dict[tuple[str, str], _Samples] = defaultdict(_Samples)
        for topic, _, message in bag.messages(bag.topics(*TF_TYPES)):
            for transform in message.transforms:
                if topic.endswith("tf_static"):  # It holds for all time, and a later one corrects an earlier.
                    links.pop(_frames(transform), None)
                links[_frames(transform)].add(transform)
        self.links = {child: samples.motion(parent, child) for (parent, child), samples in links.items()}
        """Each frame's link to its parent."""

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

    def _sides(self, a: str, b: str) -> tuple[list[Motion], list[Motion]] | None:
        """The links from each frame up to the nearest that they share."""
        above_a, above_b = self.chain(a), self.chain(b)
        frames_a, frames_b = [a, *(link.parent for link in above_a)], [b, *(link.parent for link in above_b)]
        shared = next((frame for frame in frames_a if frame and frame in frames_b), None)
        return None if shared is None else (above_a[: frames_a.index(shared)], above_b[: frames_b.index(shared)])

    @staticmethod
    def _along(sides: tuple[list[Motion], list[Motion]], at_ns: Ints) -> Poses:
        return relative(*(reduce(compose, (link.at(at_ns) for link in side[::-1]), IDENTITY) for side in sides))


def _frames(message: Any) -> tuple[str, str]:
    return frame_id(message.header.frame_id), frame_id(getattr(message, "child_frame_id", ""))
