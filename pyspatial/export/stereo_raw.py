"""`convert --to stereo-raw`: a device's recording as a raw sequence."""

from collections import Counter
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError
from pyspatial.export.frame_copies import copy_frames, protect_input
from pyspatial.export.stereo_pairs import Pairing, pair_frames
from pyspatial.findings import Finding, Report
from pyspatial.formats import bags, sequence
from pyspatial.formats.calibration import CalibrationFiles, as_camchain, read_rig
from pyspatial.formats.opening import read_own_rig, read_recording
from pyspatial.formats.recording import SIDES
from pyspatial.io.stamped_csv import TIME
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import Rig
from pyspatial.output import refuse_overlap, whole_folder
from pyspatial.schema import StrPath

_MAX_PAIR_WITHIN_MS = 1_000


def import_recording(
    source: StrPath,
    destination: StrPath,
    *,
    trim: bool = False,
    pair_within_ms: float | None = None,
    calibration: CalibrationFiles = None,
    left_topic: str | None = None,
    right_topic: str | None = None,
    imu_topic: str | None = None,
) -> Report:
    """Write a EuRoC / TUM-VI tree, an OpenLORIS folder, a bag or a faulty sequence as a valid raw sequence.

    `trim` drops frames that have no partner or no IMU samples, and `pair_within_ms` pairs near stamps.
    `sequence.json` lists every frame that either one touches.
    """
    source, destination = Path(source), Path(destination)
    if not 0 <= (pair_within_ms or 0) <= _MAX_PAIR_WITHIN_MS:
        raise InputError(f"--pair-within takes 0 to {_MAX_PAIR_WITHIN_MS} milliseconds, got {pair_within_ms}.")
    within_ns = round((pair_within_ms or 0) * 1e6)
    topics = {"left": left_topic, "right": right_topic, "imu": imu_topic}
    if bags.is_bag(source):
        refuse_overlap(source, destination)
        rig = read_rig(calibration)
        with whole_folder(destination, sequence.imported_files) as draft:
            recording = bags.unpack_bag(source, draft / "source", topics)
            pairing = pair_frames(recording, trim=trim, within_ns=within_ns)
            _settle_frames(draft / "source", pairing)
            _write_tables(draft, recording, pairing, rig)
    else:
        if any(topics.values()):
            raise InputError(f"{source}: is not a bag, and has no topics. Leave out the topic options.")
        recording = read_recording(source)
        rig = read_own_rig(recording, calibration)
        protect_input(recording, destination)
        pairing = pair_frames(recording, trim=trim, within_ns=within_ns)
        with whole_folder(destination, sequence.imported_files) as draft:
            copy_frames(pairing.pairs, [draft / "source" / side for side in SIDES], link=False)
            _write_tables(draft, recording, pairing, rig)
    metrics = {
        "stereo_pairs": len(pairing.pairs),
        "imu_samples": len(pairing.imu),
        "dropped_frames": sum(entry["stream"] != "imu" for entry in pairing.dropped),
        "restamped_frames": len(pairing.restamped),
    }
    details = {"source": str(source), "layout": recording.profile.name, "calibrated": rig is not None}
    return Report(destination, "raw-sequence", metrics, _findings(pairing), details)


def _settle_frames(folder: Path, pairing: Pairing) -> None:
    """A bag's frames were written under their own stamps, once each, before their fate was known."""
    for entry in pairing.dropped:
        if entry["reason"] != "repeated-stamp":
            (folder / entry["stream"] / f"{entry[TIME]}.png").unlink()
    for entry in pairing.restamped:
        side = folder / entry["stream"]
        (side / f"{entry['from_ns']}.png").rename(side / f"{entry['to_ns']}.png")


def _write_tables(draft: Path, recording: Dataset, pairing: Pairing, rig: Rig | None) -> None:
    source = recording.root.resolve()
    named = source.parent if source.name == "mav0" else source
    sensors = {"left_camera": "cam0", "right_camera": "cam1", "imu": "imu0"} | recording.metadata.get("rig", {})
    history: dict[str, Any] = {
        "source": named.name,
        "layout": recording.profile.name,
        "dropped": pairing.dropped,
        "restamped": pairing.restamped,
    }
    if "import" in recording.metadata:
        history["earlier"] = recording.metadata["import"]
    metadata = {
        "sequence_id": named.stem if named.is_file() else named.name,
        "timestamp_unit": "ns",
        **recording.metadata,
        "rig": sensors | ({"camchain": as_camchain(rig)} if rig else {}),
        **({"non_trainable": True} if recording.non_trainable else {}),
        "import": history,
    }
    sequence.write_raw_tables(draft, pairing.pairs[TIME], pairing.imu, metadata)


def _findings(pairing: Pairing) -> list[Finding]:
    findings = []
    if counts := Counter((entry["stream"], entry["reason"]) for entry in pairing.dropped):
        listed = ", ".join(f"{count:,} {stream} ({reason})" for (stream, reason), count in counts.items())
        findings.append(Finding("trimmed", "info", f"Dropped {listed}. sequence.json lists each one."))
    if shifts_ns := [abs(entry["to_ns"] - entry["from_ns"]) for entry in pairing.restamped]:
        message = (
            f"{len(shifts_ns):,} right frames took their left partner's stamp, up to {max(shifts_ns) / 1e6:.6g} ms "
            "away. sequence.json lists each one."
        )
        findings.append(Finding("restamped", "info", message))
    return findings
