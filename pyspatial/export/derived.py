"""What every command that derives a file from a dataset does first."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial import __version__
from pyspatial.errors import DataError, InputError
from pyspatial.findings import Finding, name_some
from pyspatial.formats.opening import open_dataset
from pyspatial.model.dataset import Dataset
from pyspatial.schema import StrPath

_SIGNATURE = "made by pyspatial"
_METADATA_BYTES = 1 << 16


def open_posed_depth(path: StrPath, intrinsics: ArrayLike | None) -> Dataset:
    dataset = open_dataset(path, intrinsics=intrinsics, inspect_only=True)
    if not len(dataset.files) or 0 in dataset.size:
        raise DataError(
            f"{path}: has no readable depth map with a pose. `pyspatial check` says what is missing.", "no-depth"
        )
    return dataset


def refuse_own_files(dataset: Dataset, *outputs: Path) -> None:
    """In the dataset's folder, only an earlier output may be replaced: any other file may be its data."""
    root, video = dataset.profile.root.resolve(), dataset.profile.video_path()
    for output in filter(Path.is_file, outputs):
        is_inside = output.resolve().is_relative_to(root) or output.parent.resolve().is_relative_to(root)
        if (video and output.samefile(video)) or (is_inside and not _is_signed(output)):
            raise InputError(
                f"{output}: is among the files of {dataset.profile.root}, which are never changed. "
                "Choose a new name, or a place outside that folder.",
                "output-overlaps-input",
            )


def _is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_METADATA_BYTES)
        file.seek(max(0, path.stat().st_size - _METADATA_BYTES))  # An MP4 keeps its metadata at the end.
        return _SIGNATURE.encode() in head + file.read()


def provenance(dataset: Dataset) -> list[str]:
    """Lines for a derived file's metadata."""
    return [f"{_SIGNATURE} {__version__}", *(["non_trainable: true"] if dataset.non_trainable else [])]


def unreadable_findings(dataset: Dataset, unreadable: Sequence[tuple[int, str]]) -> list[Finding]:
    """One finding for all the maps, given by index and cause, that were left out."""
    if not unreadable:
        return []
    named = name_some([f"{dataset.files.place(index)} ({cause})" for index, cause in unreadable], 3)
    message = (
        f"{len(unreadable):,} of {len(dataset):,} depth maps cannot be read, and were left out: {named}. "
        "Restore them from their source."
    )
    return [Finding("unreadable", "error", message, [int(dataset.frame[index]) for index, _ in unreadable])]
