"""Pictures side by side under their titles, with the scale of the last one's colours."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pyspatial.report.drawing import BACKGROUND, INK, draw_scale, letter
from pyspatial.schema import Rgb

SCALE_PX = 40
"""From the top of the scale to the foot of the whole."""
_WIDTH_PX, _GAP_PX, _TITLE_PX = 928, 8, 30


def side_by_side(panels: Mapping[str, NDArray[np.uint8]], colours: Rgb, labels: Sequence[str]) -> Image.Image:
    (rows, columns), width = next(iter(panels.values())).shape[:2], (_WIDTH_PX - _GAP_PX) // len(panels) - _GAP_PX
    height = min(max(round(width * rows / columns), 1), 2 * width)
    image = Image.new("RGB", (_WIDTH_PX, _TITLE_PX + height + 12 + SCALE_PX), BACKGROUND)
    for index, (title, pixels) in enumerate(panels.items()):
        x = _GAP_PX + index * (width + _GAP_PX)
        image.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR), (x, _TITLE_PX))
        letter(image, (x, _TITLE_PX // 2), title, INK, 14)
    box = _WIDTH_PX - width + 60, image.height - SCALE_PX, width - 120, 10
    draw_scale(image, box, colours, [(index / (len(labels) - 1), label) for index, label in enumerate(labels)])
    return image
