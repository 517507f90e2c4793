"""What ScanNet's C++ SensReader makes of a `.sens` file: `_info.txt` beside 7-Scenes' names.

3RScan and BundleFusion share it. The keys are from `SensReader/c++/src/sensorData.h` of ScanNet/ScanNet.
"""

from pathlib import Path

import numpy as np

from pyspatial.errors import reading
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import head
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.pinhole import matrix_intrinsics
from pyspatial.io.text_lines import read_index_lines
from pyspatial.model.profile import ColourSpec, DepthSpec, IntrinsicsSpec, PoseSpec, Profile

_NAMES = ("_info.txt", "info.txt")
_POSES = "frame-*.pose.txt"
_EXTRINSIC = "m_calibrationDepthExtrinsic"


def find_info(folder: Path) -> Path | None:
    return next((folder / name for name in _NAMES if b"m_calibrationDepthIntrinsic" in head(folder / name)), None)


def describe(path: Path) -> Profile:
    info = {
        key.strip(): text.split() for key, _, text in (line.partition("=") for line in read_index_lines(path, "text"))
    }

    def numbers(key: str, count: int) -> list[float]:
        if len(info.get(key, ())) != count:
            raise ValueError(f"it has no line `{key} =` with {count} number{'s' * (count > 1)}")
        return list(map(float, info[key]))

    def camera(kind: str) -> IntrinsicsSpec:
        values = matrix_intrinsics(np.reshape(numbers(f"m_calibration{kind}Intrinsic", 16), (4, 4))).tolist()
        return IntrinsicsSpec(
            values, raster=[int(*numbers(f"m_{kind.lower()}{side}", 1)) for side in ("Width", "Height")]
        )

    def color_from_depth() -> list[float] | None:
        matrix = np.reshape(numbers(_EXTRINSIC, 16), (1, 4, 4)) if _EXTRINSIC in info else np.eye(4)
        return None if (matrix == np.eye(4)).all() else matrix_poses(matrix, lambda _: str(path))[0].tolist()

    with reading(path, "a .sens file's header", OverflowError):
        depth = DepthSpec(["frame-*.depth.pgm", "frame-*.depth.png"], scale=numbers("m_depthShift", 1)[0])
        pictures = ["frame-*.color.jpg", "frame-*.color.png"]
        colour = ColourSpec(path=pictures, color_from_depth=color_from_depth(), intrinsics=camera("Color"))
        poses = PoseSpec(_POSES, "matrix4x4", one_per_file=True)
        return Profile(path.parent, poses, "sens", unit_m=1, depth=depth, intrinsics=camera("Depth"), colour=colour)


FORMAT = Format("sens", [[name, _POSES] for name in _NAMES], find=find_info, describe=describe)
