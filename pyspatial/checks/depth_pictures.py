"""A picture of where two depth maps disagree."""

import numpy as np
from PIL import ImageDraw

from pyspatial.checks.panels import SCALE_PX, side_by_side
from pyspatial.geometry.pinhole import backproject
from pyspatial.geometry.poses import relative
from pyspatial.model.dataset import Dataset
from pyspatial.report.drawing import FAINT, PANEL, gradient, letter
from pyspatial.schema import Float32s, Rgb

_ERROR_COLOURS = gradient([(24, 52, 96), (38, 120, 160), (150, 200, 150), (255, 214, 80), (240, 60, 60)], 256)
_LEAST_ERROR, _MOST_ERROR = 0.001, 0.1
_UNSEEN = (70, 74, 82)


def pixel_errors(dataset: Dataset, a: int, b: int) -> Float32s:
    """`|z_moved − z_seen| / z_seen` for each pixel of map `a`, moved into `b`. NaN where `b` cannot say."""
    b_from_a = relative(dataset.world_from_cam[b], dataset.world_from_cam[a])
    x, y, z = np.moveaxis(backproject(dataset.depth(a), dataset.intrinsics[a], b_from_a), 2, 0)
    (fx, fy, cx, cy), (width, height) = dataset.intrinsics[b], dataset.size
    with np.errstate(all="ignore"):
        u, v = np.rint(fx * x / z + cx), np.rint(fy * y / z + cy)
    in_view = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
    seen = np.full_like(z, np.nan)
    seen[in_view] = dataset.depth(b)[v[in_view].astype(int), u[in_view].astype(int)]
    return np.abs(z - seen) / seen


def disagreement_picture(dataset: Dataset, a: int, b: int) -> Rgb:
    """The depth map with index `a`, and beside it how far each of its pixels is from what `b` sees there."""
    depth, errors = dataset.depth(a), pixel_errors(dataset, a, b)
    along = np.log(errors.clip(_LEAST_ERROR, _MOST_ERROR) / _LEAST_ERROR) / np.log(_MOST_ERROR / _LEAST_ERROR)
    disagreement = _ERROR_COLOURS[(np.nan_to_num(along) * 255).astype(np.uint8)]
    disagreement[np.isnan(errors)] = _UNSEEN
    nearness = _in_grey(depth)
    nearness[np.isnan(depth)] = disagreement[np.isnan(depth)] = PANEL

    panels = {
        f"Depth of frame {dataset.frame[a]}, brighter where nearer": nearness,
        f"Its disagreement with frame {dataset.frame[b]}": disagreement,
    }
    image = side_by_side(panels, _ERROR_COLOURS, ["0.1 % or less", "1 %", "10 % or more"])
    draw, y = ImageDraw.Draw(image), image.height - SCALE_PX
    for x, colour, label in [(8, PANEL, "no depth"), (120, _UNSEEN, f"not seen in frame {dataset.frame[b]}")]:
        draw.rectangle([x, y, x + 14, y + 14], colour, FAINT)
        letter(image, (x + 22, y + 7), label)
    return np.asarray(image)


def _in_grey(depth: Float32s) -> Rgb:
    valid = depth[~np.isnan(depth)]
    near, far = np.log(np.percentile(valid, [1, 99])) if valid.size else (0, 1)
    grey = np.nan_to_num(np.interp(np.log(depth), [near, far], [240, 60])).astype(np.uint8)
    return np.stack([grey] * 3, axis=2)
