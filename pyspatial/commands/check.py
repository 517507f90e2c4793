"""`check`: the kind of data decides which job takes the call."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial.errors import InputError
from pyspatial.findings import Report
from pyspatial.formats.opening import find_profile, require_profile, unknown_layout
from pyspatial.schema import StrPath


def check(
    path: StrPath,
    *,
    quick: bool = False,
    intrinsics: ArrayLike | None = None,
    watermark: Sequence[float] | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
) -> Report:
    """Check a capture package, a posed-depth dataset or its profile, a stereo sequence, or a controls folder.

    Faults in the data are findings, and only a call that cannot be carried out raises. `quick` measures twelve
    pairs and skips the digests. `watermark` is `(x, y, cell, bits)` in the video's pixels.
    """
    path = Path(path)
    if path.suffix.lower() in (".bag", ".mcap", ".db3"):
        raise InputError(f"{path}: is a bag. Import it with `pyspatial convert --to stereo-raw`, and check that.")
    # Each job is imported only once it is chosen, as a small check takes less time than the imports do.
    if find_profile(path) or not path.is_dir():
        from pyspatial.checks.capture import check_capture

        _refuse_options(path, "posed depth", calibration=calibration)
        return check_capture(path, require_profile(path, intrinsics), quick=quick, watermark=watermark)

    from pyspatial.formats.controls_folder import is_controls

    if is_controls(path):
        from pyspatial.controls.verify import check_controls

        _refuse_options(path, "a controls folder", intrinsics=intrinsics, watermark=watermark, calibration=calibration)
        return check_controls(path)

    from pyspatial.checks.sequence import check_sequence, is_sequence

    if is_sequence(path):
        _refuse_options(path, "a stereo sequence", intrinsics=intrinsics, watermark=watermark)
        return check_sequence(path, quick=quick, calibration=calibration)
    raise unknown_layout(path, "a stereo sequence, a controls folder, ")


def _refuse_options(path: Path, kind: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{path}: is {kind}, to which --{given[0]} does not apply. Leave it out.", "bad-option")
