"""What every command that derives a file from a dataset does first."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial import __version__
from pyspatial.errors import DataError
from pyspatial.findings import Finding, name_some
from pyspatial.formats.opening import open_dataset
from pyspatial.io.pictures import PictureFiles
from pyspatial.model.dataset import Dataset
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.output import Origin, refuse_overlap
from pyspatial.schema import StrPath

BY_PROFILE = {"--topic": "`pyspatial diagnose --topic TOPIC --write FILE.toml` (then give that profile)"}
"""For the commands that take no topics."""


def open_posed_depth(path: StrPath, intrinsics: ArrayLike | None) -> Dataset:
    dataset = open_dataset(path, intrinsics=intrinsics, inspect_only=True)
    if not len(dataset.files) or 0 in dataset.size:
        raise DataError(
            f"{path}: has no readable depth map with a pose. `pyspatial check` says what is missing.", "no-depth"
        )
    return dataset


def origin_of(command: str, path: StrPath, dataset: Dataset, overwrite: bool) -> Origin:
    """A profile's data need not lie beside it, nor its video among its data."""
    return Origin(command, path, dataset.root, *filter(None, [dataset.profile.video_path()]), overwrite=overwrite)


def refuse_data_overlap(dataset: Dataset, destination: Path) -> None:
    """A profile may point to files outside its own folder."""
    pictures = stream.store if (stream := dataset.color_stream) else None
    picture = pictures.paths[0] if isinstance(pictures, PictureFiles) else dataset.profile.video_path()
    depth = dataset.files.archive or next(iter(dataset.files.names), None)
    for source in filter(None, [dataset.root, picture, depth]):
        refuse_overlap(Path(source), destination)


def provenance(dataset: FrameSequence) -> list[str]:
    """Lines for a derived file's metadata."""
    return [f"made by pyspatial {__version__}", *(["non_trainable: true"] if dataset.non_trainable else [])]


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
