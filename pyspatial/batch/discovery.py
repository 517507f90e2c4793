"""The items at or below some paths. One that is broken is found too, so that its command can say why."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.findings import Finding
from pyspatial.io.paths import Sources, expand_sources
from pyspatial.output import is_litter


class Item(NamedTuple):
    path: str
    name: str = ""
    """Its place in the dataset, which names it in the results."""
    problem: Finding | None = None
    """Why it is not worked on. With a mere warning it is no item, but something passed over."""
    output: str = ""
    """Its place under the output folder."""
    place: str = ""
    is_clip: bool = False
    """These two are of a source of controls."""
    stamp: str | None = None
    """Of an earlier run's outcome, if a worker is to see whether that still holds."""

    @property
    def is_passed_over(self) -> bool:
        return self.problem is not None and self.problem.severity != "error"


class Kind(NamedTuple):
    """What a command works on."""

    is_item: Callable[[Path, Collection[str]], bool]
    """Of a folder and the names in it."""
    traces: frozenset[str]
    """Names that betray a broken item, in a folder with no item below it."""
    suffixes: tuple[str, ...] = ()
    """Of files that are items."""

    def find(self, root: Path) -> Iterator[Item]:
        if not root.is_dir():
            yield Item(str(root))
        else:
            yield from _walk(root, self, frozenset())


Finder = Callable[[Path], Iterator[Item]]

_RAW_NAMES = frozenset({"sequence.json", "left_frames.csv", "right_frames.csv", "imu_samples.csv"})
_SEQUENCE_NAMES = _RAW_NAMES | {"mav0", "cam0", "stereo", "fisheye1.txt", "fisheye2.txt"}
_CONTROLS_NAMES = frozenset({"camera_controls", "trajectory_specs"})
_DEPTH_NAMES = frozenset({"depth.zip", "systeminfo.json", "poses.npy", "intrinsics.npy", "dyn_masks.npz"})


# The readers are imported only once a name points to them: most need polars, and most folders need none.
def _is_posed_depth(folder: Path, names: Collection[str]) -> bool:
    from pyspatial.formats.opening import recognise

    try:
        return recognise(folder, names) is not None
    except PyspatialError:  # It has a profile, which is faulty.
        return True


def _is_sequence(folder: Path, names: Collection[str]) -> bool:
    from pyspatial.formats.opening import find_recording

    return find_recording(folder, names) is not None


def _is_raw(folder: Path, names: Collection[str]) -> bool:
    return not (_RAW_NAMES - {"sequence.json"}).isdisjoint(names)


def _is_recording(folder: Path, names: Collection[str]) -> bool:
    return _is_sequence(folder, names) or (
        "metadata.yaml" in names and any(name.endswith((".mcap", ".db3")) for name in names)
    )


def _is_checkable(folder: Path, names: Collection[str]) -> bool:
    return _is_posed_depth(folder, names) or "camera_controls" in names or _is_sequence(folder, names)


POSED_DEPTH = Kind(_is_posed_depth, _DEPTH_NAMES)
RAW_SEQUENCES = Kind(_is_raw, _RAW_NAMES)
SEQUENCES = Kind(_is_sequence, _SEQUENCE_NAMES - {"stereo", "cam0"})
RECORDINGS = Kind(_is_recording, SEQUENCES.traces, (".bag", ".mcap", ".db3"))
CHECKABLE = Kind(_is_checkable, _DEPTH_NAMES | _CONTROLS_NAMES | SEQUENCES.traces)
KINDS = {"recording": RECORDINGS, "sequence": SEQUENCES, "posed": POSED_DEPTH}


def list_roots(paths: Sources) -> list[Path]:
    """Absolute, as a worker has a working folder of its own. A missing path stays, to be reported as an item."""
    roots: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        try:
            roots += expand_sources(path)
        except InputError:
            roots.append(Path(path))
    if not roots:
        raise InputError("The list of paths is empty. Give a dataset's root, a list of paths or a glob.")
    return sorted({Path(os.path.abspath(root)) for root in roots})  # noqa: PTH100 (links stay as they are)


def find_items(roots: Sequence[Path], find: Finder) -> Iterator[Item]:
    """Lazily, in sorted order and each once, named by their places below the folder that holds them all."""
    base = os.fspath(roots[0]) if len(roots) == 1 else os.path.commonpath([root.parent for root in roots])
    seen = set()
    for root in roots:
        for item in _or_root(find(root), root):
            if item.path not in seen:
                place = item.path[len(base) :].replace(os.sep, "/").lstrip("/")
                yield item._replace(name=place or root.name)
            if len(roots) > 1:
                seen.add(item.path)


def _or_root(items: Iterator[Item], root: Path) -> Iterator[Item]:
    """A path that was named and holds nothing is handed to the command, which says what it expected."""
    holds_any = False
    try:
        for item in items:
            holds_any |= not item.is_passed_over
            yield item
        if not holds_any:
            yield Item(str(root))
    except PyspatialError as error:
        yield Item(str(root), problem=Finding.from_error(error))


def _walk(folder: Path, kind: Kind, above: frozenset[tuple[int, int]]) -> Generator[Item, None, tuple[str, set[str]]]:
    """Yield the items, and return what the folder turned out to be, with the names in it."""
    try:
        with reading(folder, "a folder"), os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing if not _is_hidden(entry.name)}
        if kind.is_item(folder, entries):
            yield Item(str(folder))
            return "item", set(entries)
    except InputError as error:
        yield Item(str(folder), problem=Finding.from_error(error))
        return "holder", set()
    status = folder.stat()
    if (identity := (status.st_dev, status.st_ino)) in above:
        return "loop", set()
    verdict, barren, usual_names = "barren", list[tuple[Path, set[str]]](), None
    for name, entry in sorted(entries.items()):
        is_lost = entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110 (it also takes a loop)
        if not is_lost and entry.is_dir():
            child, names = yield from _walk(folder / name, kind, above | {identity})
            verdict = "holder" if child in ("item", "holder") else verdict
            usual_names = names if child == "item" else usual_names
            barren += [(folder / name, names)] if child == "barren" else []
        elif name.lower().endswith(kind.suffixes) or (is_lost and "." not in name):
            verdict = "holder"
            yield Item(entry.path)
        if usual_names is not None:
            yield from (_among_items(path, names, usual_names) for path, names in barren)
            barren.clear()
    is_clip = folder.parent.name.startswith("group_") and folder.parent.parent.name == "annotations"
    if verdict == "barren" and (not kind.traces.isdisjoint(entries) or (is_clip and "poses.npy" in kind.traces)):
        yield Item(str(folder))
        return "item", set(entries)
    return verdict, set(entries)


def _among_items(folder: Path, names: set[str], usual_names: set[str]) -> Item:
    """A folder beside items is what is left of one if it is empty, or has a file that its neighbour has."""
    if not names or any(not name.lower().startswith(("readme", "licen")) for name in names & usual_names):
        return Item(str(folder))
    message = f"Passed over {folder}: it lies among items, but holds none in a known layout."
    return Item(str(folder), problem=Finding("not-an-item", "warning", message))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "lost+found" or is_litter(name)
