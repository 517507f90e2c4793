"""What pictures and the preview share: colours, lettering and scales."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pyspatial.schema import Rgb

Colour = tuple[int, int, int]
BACKGROUND, PANEL, RULE = (11, 14, 19), (21, 26, 35), (58, 66, 80)
INK, FAINT, ACCENT = (236, 239, 244), (160, 170, 186), (255, 190, 60)
_OVERSAMPLING = 3


def letter(
    image: Image.Image,
    at: tuple[float, float],
    text: str,
    colour: Colour = FAINT,
    size: int = 13,
    align: Literal["left", "centre", "right"] = "left",
) -> int:
    """Write a line whose middle is at the height of `at`, and give its width."""
    mask = _lettering(text, size)
    x = at[0] - mask.width * ("left", "centre", "right").index(align) / 2
    image.paste(colour, (round(x), round(at[1] - mask.height / 2)), mask)
    return mask.width


def text_width(text: str, size: int = 13) -> int:
    return _lettering(text, size).width


@lru_cache(256)
def _lettering(text: str, size: int) -> Image.Image:
    # At its own size, Pillow's font is spaced in whole pixels, and unevenly.
    font, height = _font(size * _OVERSAMPLING), 2 * round(0.7 * size) * _OVERSAMPLING
    mask = Image.new("L", (int(font.getlength(text)) + 1, height))
    ImageDraw.Draw(mask).text((0, height / 2), text, 255, font, "lm")
    return mask.reduce(_OVERSAMPLING)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own, so that a picture is the same on every machine."""
    return ImageFont.load_default(size)


def gradient(stops: Sequence[Colour], count: int) -> Rgb:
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
    for along, label in labels:
        at = x + round(along * (width - 1))
        image.paste(FAINT, (at, y + height, at + 1, y + height + 3))
        letter(image, (at, y + height + 12), label, align="centre")
