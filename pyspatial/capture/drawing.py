"""What pictures and the preview share: colours, lettering and scales."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pyspatial.schema import Rgb

BACKGROUND, PANEL, INK, FAINT, ACCENT = (
    (13, 16, 22),
    (22, 27, 36),
    (232, 236, 242),
    (150, 161, 178),
    (255, 184, 48),
)


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own, so that a picture is the same on every machine."""
    return ImageFont.load_default(size)


def gradient(stops: Sequence[tuple[int, int, int]], count: int) -> Rgb:
    """(count, 3) colours that pass evenly through `stops`."""
    along = np.linspace(0, len(stops) - 1, count)
    channels = [np.interp(along, range(len(stops)), channel) for channel in zip(*stops, strict=True)]
    return np.column_stack(channels).round().astype(np.uint8)


def draw_scale(
    image: Image.Image, box: tuple[int, int, int, int], colours: Rgb, labels: Sequence[tuple[float, str]]
) -> None:
    """A bar of `colours` in `box` (x, y, width, height), with labels below at fractions of its width."""
    x, y, width, height = box
    image.paste(Image.fromarray(colours[None]).resize((width, height)), (x, y))
    draw = ImageDraw.Draw(image)
    for along, label in labels:
        at = x + along * (width - 1)
        draw.line([at, y + height, at, y + height + 3], FAINT)
        draw.text((at, y + height + 5), label, FAINT, font(13), "mt")
