"""A rig's calibration, with a module for each system that has a file of its own for it.

Every reader gives the shape of Kalibr's camchain, which is parsed once. A writer gives its files' text by name.
"""

from pyspatial.formats.calibration.documents import Camchain, as_numbers, as_pose, read_yaml, understanding
from pyspatial.formats.calibration.euroc import find_sensor_files, read_sensor_files
from pyspatial.formats.calibration.kalibr import NOISE, as_camchain
from pyspatial.formats.calibration.loading import read_camchain, read_rig
from pyspatial.schema import CalibrationFiles

__all__ = [
    "NOISE",
    "CalibrationFiles",
    "Camchain",
    "as_camchain",
    "as_numbers",
    "as_pose",
    "find_sensor_files",
    "read_camchain",
    "read_rig",
    "read_sensor_files",
    "read_yaml",
    "understanding",
]
