"""`normalize`: a raw sequence, validated and laid out anew."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspatial.export.frame_copies import copy_frames, protect_input
from pyspatial.findings import Report
from pyspatial.forks import require_polars
from pyspatial.formats import sequence
from pyspatial.formats.recording import SIDES, require_increasing, sequence_faults, stereo_pairs
from pyspatial.output import Origin, whole_folder
from pyspatial.schema import NS_PER_S, StrPath

_LAYOUT = (*sequence.NORMALIZED_FILES, *(f"stereo/{side}/*.png" for side in SIDES))


def normalize(raw: StrPath, out: StrPath, *, link: bool = False, overwrite: bool = False) -> Report:
    """Write the raw sequence `raw` to `out` in the normalized layout. Nothing is written unless all is valid.

    With `link`, frames are hard-linked, not copied.
    """
    require_polars()
    raw, out = Path(raw), Path(out)
    recording = require_increasing(sequence.read_raw(raw))
    if faults := sequence_faults(recording):
        raise faults[0]
    protect_input(recording, out)
    origin = Origin("normalize", raw, overwrite=overwrite)
    with whole_folder(out, _LAYOUT, origin) as draft, ThreadPoolExecutor(1) as beside:
        tables = beside.submit(sequence.write_normalized_tables, draft, recording)
        copy_frames(stereo_pairs(recording).collect(), [draft / "stereo" / side for side in SIDES], link=link)
        tables.result()
    summary = sequence.summarise(recording)
    counts, span = summary.pop("counts"), summary["timestamp_range_ns"]
    return Report(
        out,
        "normalized-sequence",
        metrics={**counts, "duration_s": (span["last"] - span["first"]) / NS_PER_S},
        details={"sequence_id": recording.metadata["sequence_id"], "source": str(raw), **summary},
    )
