"""The ASL tree of EuRoC and TUM-VI: `mav0/cam0`, `mav0/cam1` and `mav0/imu0`."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from pyspatial.errors import PyspatialError
from pyspatial.formats import imu
from pyspatial.formats.calibration import Camchain, find_sensor_files, read_camchain, read_sensor_files
from pyspatial.formats.euroc import find_ground_truth
from pyspatial.formats.format import Located
from pyspatial.formats.imu_header import ImuColumns, imu_columns
from pyspatial.formats.recording import as_dataset, locate_frames
from pyspatial.formats.row_formats import locate_rows
from pyspatial.formats.sequence import frame_name
from pyspatial.io.rows import peek_rows
from pyspatial.io.stamped_csv import TIME, Schema, Stamped, read_stamped, write_stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.reads import note_files
from pyspatial.schema import Poses

_INDEX_SCHEMA: Schema = {TIME: pl.Int64, "filename": pl.String}
_IMU_HEADER = ",".join(
    ["#timestamp [ns]", *(f"w_RS_S_{x} [rad s^-1]" for x in "xyz"), *(f"a_RS_S_{x} [m s^-2]" for x in "xyz")]
)


def read_asl(root: Path) -> Dataset:
    """`root` is `mav0`, or the folder above it. Each sensor that has a folder must have its table."""
    mav0, indexes = _mav0(root), {}
    for camera in sorted(mav0.glob("cam[0-9]")):
        index = read_stamped(camera / "data.csv", _INDEX_SCHEMA, exact_header=False)
        indexes[camera.name] = locate_frames(index, "filename", camera / "data", within=root)
    if (mav0 / IMU).exists():
        indexes[IMU] = _read_samples(mav0 / IMU / "data.csv")
    return as_dataset(root, "asl", indexes)


def ground_truth(root: Path) -> Located | None:
    return locate_rows(peek_rows(path), "euroc") if (path := find_ground_truth(root)) else None


def cam_from_body(root: Path, rig: Rig) -> Poses | None:
    """The ground truth is the IMU's."""
    return rig.a_from_b(LEFT, IMU)


def write_asl_tables(mav0: Path, cameras: list[str], timestamp_ns: pl.Series, samples: Stamped | None) -> None:
    """Everything but the frames, which belong at `cam<n>/data/<timestamp_ns>.png`."""
    index = timestamp_ns.to_frame(TIME).select(pl.col(TIME).alias("#timestamp [ns]"), filename=frame_name(""))
    for name in cameras:
        (mav0 / name / "data.csv").write_bytes(index.write_csv().encode())
    if samples:
        (mav0 / IMU).mkdir()
        write_stamped(samples, mav0 / IMU / "data.csv", _IMU_HEADER)


def _mav0(root: Path) -> Path:
    return root / "mav0" if (root / "mav0").is_dir() else root


def camchain(root: Path) -> Camchain:
    mav0 = _mav0(root)
    kalibr = mav0.absolute().parent / "dso/camchain.yaml"  # Where TUM-VI keeps what EuRoC has in sensor.yaml.
    note_files([kalibr])
    return read_sensor_files(find_sensor_files(mav0)) or read_camchain([kalibr] if kalibr.is_file() else [])


def _read_samples(path: Path) -> Stamped:
    """The format fixes the columns, so a fault is told in its terms. A header that says otherwise is believed."""
    first = None
    with suppress(PyspatialError):
        first = peek_rows(path)
    if first and first.header and (columns := imu_columns(first)) != ImuColumns():
        return imu.read_samples(path, columns)
    return read_stamped(path, imu.SCHEMA, exact_header=False)
