"""`convert --to stereo-raw`: a device's recording as a raw sequence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError
from pyspatial.export.frame_copies import protect_input
from pyspatial.export.frame_pixels import Frames
from pyspatial.export.stereo_pairs import Pairing, pair_frames
from pyspatial.findings import Finding, Report
from pyspatial.formats import sequence
from pyspatial.formats.bags.recording import sensor_topics
from pyspatial.formats.calibration import CalibrationFiles, as_camchain
from pyspatial.formats.format import BAG
from pyspatial.formats.opening import read_own_rig, read_recording
from pyspatial.formats.recording import SENSORS, SIDES, pictures_of
from pyspatial.io.stamped_csv import TIME
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import Rig
from pyspatial.output import Origin, whole_folder

_LAYOUT = (*sequence.RAW_FILES, "source/*.png")


def import_recording(
    source: Path,
    destination: Path,
    *,
    trim: bool = False,
    pair_within_ms: float | None = None,
    calibration: CalibrationFiles = None,
    topics: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """Write a EuRoC / TUM-VI tree, an OpenLORIS folder, a bag or a faulty sequence as a valid raw sequence.

    `trim` drops frames that have no partner or no IMU samples, and `pair_within_ms` pairs near stamps.
    `sequence.json` lists every frame that either one touches.
    """
    recording = read_recording(source, topics)
    if lacking := [name for name, sensor in SENSORS.items() if not recording.stream(sensor)]:
        raise InputError(
            f"{source}: a raw sequence is two cameras and an IMU, and this lacks: {', '.join(lacking)}. `check` takes "
            "it as it is, and `--to asl` writes one camera too.",
            "no-topics" if recording.profile.name == BAG else "missing-file",
        )
    try:
        rig, findings = read_own_rig(recording, calibration), []
    except InputError as error:
        if calibration or recording.profile.name != BAG:
            raise
        # A file can be corrected, but not what a driver published.
        rig, findings = None, [Finding("no-calibration", "warning", f"No calibration is stored. {error}")]
    rig = rig and rig.require_consistent()
    protect_input(recording, destination)
    pairing = pair_frames(recording, trim=trim, within_ms=pair_within_ms)
    assert pairing.imu
    with whole_folder(destination, _LAYOUT, Origin("convert", source, overwrite=overwrite)) as draft:
        for side, (name, rows) in zip(SIDES, pairing.rows.items(), strict=True):
            Frames(pictures_of(recording, name), rows).write(draft / "source" / side, pairing.pairs[TIME])
        sequence.write_raw_tables(draft, pairing.pairs[TIME], pairing.imu, _metadata(recording, pairing, rig))
    metrics = {
        "stereo_pairs": len(pairing.pairs),
        "imu_samples": len(pairing.imu),
        "dropped_frames": sum(entry["stream"] != "imu" for entry in pairing.dropped),
        "restamped_frames": len(pairing.restamped),
    }
    details = {"source": str(source), "layout": recording.profile.name, "calibrated": bool(rig and rig.cameras)}
    return Report(destination, "raw-sequence", metrics, findings + pairing.findings(sequence.METADATA), details)


def _metadata(recording: Dataset, pairing: Pairing, rig: Rig | None) -> dict[str, Any]:
    source = recording.root.resolve()
    named = source.parent if source.name == "mav0" else source
    own = {"rig": sensor_topics(recording)} if recording.profile.name == BAG else recording.metadata
    sensors = {"left_camera": "cam0", "right_camera": "cam1", "imu": "imu0"} | own.get("rig", {})
    history = {
        "source": named.name,
        "layout": recording.profile.name,
        "dropped": pairing.dropped,
        "restamped": pairing.restamped,
    }
    return {
        "sequence_id": named.stem if named.is_file() else named.name,
        "timestamp_unit": "ns",
        **own,
        "rig": sensors | ({"camchain": as_camchain(rig)} if rig else {}),
        **({"non_trainable": True} if recording.non_trainable else {}),
        "import": history | ({"earlier": own["import"]} if "import" in own else {}),
    }
