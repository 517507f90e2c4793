"""Which of a bag's topics is which sensor. One candidate needs no option, and several are listed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from pyspatial.errors import InputError
from pyspatial.formats.bags import images
from pyspatial.formats.bags.bag import Bag, frame_id
from pyspatial.formats.bags.pose_messages import POSE_TYPES

TF = "/tf:"
"""`/tf:odom.base_link` names a path through the tree of frames, as it does for evo."""
IMAGE_TYPES = ("Image", "CompressedImage")
_IMAGE_ROLES = ("left", "right", "depth")
_SIDES = {"left": 0, "l": 0, "right": 1, "r": 1}


class Topics:
    """Each role is settled when it is first asked for, so a choice that a command does not need never stops it."""

    def __init__(self, bag: Bag, named: Sequence[str] = ()) -> None:
        """`named` are the user's. `left=`, `right=` or `depth=` before an image topic says what it is."""
        self._bag = bag
        self._roles: dict[str, str] = {}
        self._named: list[str] = []
        for text in [named] if isinstance(named, str) else named:
            role, _, topic = text.rpartition("=")
            topic = self._spelled(topic)
            if role and (role not in _IMAGE_ROLES or topic not in self._images or topic in self._roles.values()):
                raise self._refusal(f"cannot take {topic} as {role}. left=, right= and depth= each name an image topic")
            if role in ("left", "right") and images.is_surely_depth(bag.first(topic)):
                raise self._refusal(f"{topic} holds depth, and is no camera of a pair. Name another")
            if role:
                self._roles[role] = topic
            elif topic not in self._named:
                self._named.append(topic)

    @cached_property
    def named_cameras(self) -> list[str]:
        """Where one side is named and one camera is left, that is the other side."""
        left, right = self._roles.get("left"), self._roles.get("right")
        others = self._chosen(self._spare)
        if bool(left) != bool(right) and not others and len(spare := _without_copies(self._spare)) == 1:
            others = spare
        if right and not (left or others):
            raise self._choice("the left camera", self._spare)
        return [topic for topic in (left or next(iter(others), None), right, *others[not left :]) if topic]

    @cached_property
    def cameras(self) -> list[str]:
        """In the order of the rig."""
        if len(spare := _without_copies(self._spare)) < 2 or self.named_cameras:
            return self.named_cameras or spare
        if rig := _in_rig_order(spare):
            return rig
        registered = [topic for topic in spare if self.depth and self.frame(topic) == self.frame(self.depth) != ""]
        if len(registered) != 1:
            raise self._choice("a camera, or the left one and then the right,", spare)
        return registered

    @cached_property
    def depth(self) -> str | None:
        if "depth" in self._roles:
            return self._roles["depth"]
        return self._one("the depth", self._chosen(self._depths) or _without_copies(self._depths))

    @cached_property
    def imu(self) -> list[str]:
        """One topic, or a gyro's and an accelerometer's, as a RealSense publishes them."""
        found = self._bag.topics("Imu")
        if 0 < len(named := self._chosen(found)) <= 2 or len(found) < 2:
            return named or found
        if len(found) == 2 and found[1].replace("gyro", "accel") == found[0]:
            return found[::-1]
        raise self._choice("the IMU", found)

    @property
    def imu_frame(self) -> str:
        return self.frame(self.imu[0]) if self.imu else ""

    @property
    def named_poses(self) -> str | None:
        found = self._bag.topics(*POSE_TYPES)
        return self._one("the poses", [topic for topic in self._named if topic in found or is_path(topic)])

    def poses(self, in_tree: Callable[[], list[str]]) -> str | None:
        """/tf mostly repeats what a topic says, so its paths count where no topic has poses."""
        found = self._bag.topics(*POSE_TYPES)
        return self.named_poses or (found[0] if len(found) == 1 else self._one("the poses", [*found, *in_tree()]))

    def camera_info(self, topic: str) -> str | None:
        """The one in the image's namespace, or else the only one of its frame."""
        found = self._bag.topics("CameraInfo")
        if (beside := uncompressed(topic).rpartition("/")[0] + "/camera_info") in found:
            return beside
        alike = [info for info in found if self.frame(info) == self.frame(topic)]
        is_shared = sum(self.frame(other) == self.frame(topic) for other in _without_copies(self._images)) > 1
        return alike[0] if len(alike) == 1 and (self.frame(topic) or not is_shared) else None

    def frame(self, topic: str) -> str:
        return frame_id(self._bag.first(topic).header.frame_id)

    @cached_property
    def _images(self) -> list[str]:
        return self._bag.topics(*IMAGE_TYPES)

    @cached_property
    def _spare(self) -> list[str]:
        return [topic for topic in self._images if topic not in (*self._depths, *self._roles.values())]

    @cached_property
    def _depths(self) -> list[str]:
        """16 bits may be depth or an infrared camera's grey, and only the topic's name tells which."""
        first = {topic: self._bag.first(topic) for topic in self._images if topic not in self._roles.values()}
        deep = [topic for topic, message in first.items() if images.encoding(message) == "16UC1"]

        def is_depth(topic: str) -> bool:
            if images.is_surely_depth(first[topic]):
                return True
            if "depth" in topic.lower():
                return topic in deep or images.encoding(first[topic]) == "mono16"
            is_grey = {"ir", "infra", "infrared", "thermal"} & set(_words(topic)) or _in_rig_order(deep)
            return topic in deep and not is_grey

        return [*filter(is_depth, first), *filter(None, [self._roles.get("depth")])]

    def _spelled(self, topic: str) -> str:
        """As the bag has it: with its leading slash, or without."""
        if is_path(topic):
            return topic
        usable = self._bag.topics(*IMAGE_TYPES, "Imu", *POSE_TYPES)
        if found := [name for name in usable if name.lstrip("/") == topic.lstrip("/")]:
            return found[0]
        raise self._refusal(
            f"has no images, IMU samples or poses on {topic}. Name one of {', '.join(usable)}, or {TF}PARENT.CHILD"
        )

    def _chosen(self, candidates: Sequence[str]) -> list[str]:
        return [topic for topic in self._named if topic in candidates]

    def _one(self, role: str, candidates: Sequence[str]) -> str | None:
        if len(candidates) > 1:
            raise self._choice(role, candidates)
        return candidates[0] if candidates else None

    def _choice(self, role: str, candidates: Sequence[str]) -> InputError:
        return self._refusal(f"choose {role} with --topic, from {', '.join(candidates)}")

    def _refusal(self, message: str) -> InputError:
        return InputError(f"{self._bag.path}: {message}.", "choose-topics")


def is_path(topic: str) -> bool:
    return ":" in topic


def uncompressed(topic: str) -> str:
    return re.sub("/compressed(Depth)?$", "", topic)


def _without_copies(topics: Sequence[str]) -> list[str]:
    return [topic for topic in topics if topic == uncompressed(topic) or uncompressed(topic) not in topics]


def _words(topic: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", uncompressed(topic).lower())


def _in_rig_order(topics: Sequence[str]) -> list[str]:
    """Several topics in order, if their names differ only as `left` and `right` do, or as `cam0`, `cam1`, ... do."""
    words = [_words(topic) for topic in topics]
    if len({len(each) for each in words}) != 1:
        return []
    orders = set()
    for column in (column for column in zip(*words, strict=True) if len(set(column)) > 1):
        places = [_SIDES.get(word, int(word) if word.isdecimal() else -1) for word in column]
        if min(places) not in (0, 1) or sorted(places) != list(range(min(places), min(places) + len(places))):
            return []
        orders.add(tuple(topic for _, topic in sorted(zip(places, topics, strict=True))))
    return list(orders.pop()) if len(orders) == 1 else []
