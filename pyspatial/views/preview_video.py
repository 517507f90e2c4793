"""The preview as a 720p video."""

import math
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pyspatial.errors import InputError
from pyspatial.export.derived import provenance
from pyspatial.io.video_writer import video_writer
from pyspatial.progress import track
from pyspatial.report.drawing import (
    ACCENT,
    BACKGROUND,
    FAINT,
    INK,
    PANEL,
    RULE,
    draw_scale,
    gradient,
    letter,
    text_width,
)
from pyspatial.schema import Float32s, Rgb
from pyspatial.threads import in_threads
from pyspatial.views.cloud_view import CloudView
from pyspatial.views.playback import Moment, Playback, PlayerInput
from pyspatial.views.scene import Scene

SIZE = (1280, 720)
COLOUR_AT, DEPTH_AT, PANEL_SIZE = (12, 44), (12, 364), (554, 312)
CLOUD_AT, CLOUD_SIZE = (574, 44), (694, 666)
_DEPTH_COLOURS = gradient(
    [(255, 244, 170), (253, 180, 80), (232, 96, 84), (160, 56, 140), (78, 48, 150), (36, 52, 104)], 255
)
KEYS = {"W": (94, 0, 26), "Shift": (0, 30, 60), "A": (64, 30, 26), "S": (94, 30, 26), "D": (124, 30, 26)}
KEYS |= {"Ctrl": (0, 60, 60), "Space": (64, 60, 86)}
"""Each key's left, top and width, from `KEYS_AT`."""
KEYS_AT = (COLOUR_AT[0] + 10, COLOUR_AT[1] + PANEL_SIZE[1] - 96)
_MOUSE_RADIUS_PX = 30


def write_preview(path: Path, playback: Playback, scene: Scene, depth_range: tuple[float, float]) -> None:
    painter = _Painter(playback, scene, depth_range)
    comment = "; ".join(provenance(playback.dataset))
    runs = [(index, list(run)) for index, run in groupby(playback.moments, lambda moment: moment.map_index)]
    pictures = playback.pictures(painter.fitted_size)
    with (
        video_writer(path, SIZE, playback.fps, crf=24, preset="superfast", comment=comment) as write,
        track("Rendering", len(playback.moments)) as advance,
        in_threads(painter.geometry, (run[0] for run in runs), ahead=1) as images,
    ):
        for (_, moments), image in zip(runs, images, strict=True):
            for moment in moments:
                write(np.asarray(painter.with_moment(image.copy(), moment, next(pictures))))
            advance(len(moments))


class _Painter:
    def __init__(self, playback: Playback, scene: Scene, depth_range: tuple[float, float]) -> None:
        self._dataset, self._moments = playback.dataset, playback.moments
        self._view = CloudView(scene, self._dataset.world_from_cam, CLOUD_SIZE)
        self._near, self._reach = depth_range
        self._far = 2 * self._reach if self._reach > 10 * self._near else self._reach
        scale = min(np.divide(PANEL_SIZE, self._dataset.size))
        width, height = (max(1, round(side * scale)) for side in self._dataset.size)
        self.fitted_size = width, height
        speeds = [math.hypot(*moment.player.mouse) for moment in self._moments if moment.player]
        self._brisk_mouse = float(np.percentile(speeds or [0], 95)) or 1.0
        self._backdrop = self._paint_backdrop()

    def geometry(self, index: int | None) -> Image.Image:
        """A frame with the depth and the cloud as of a map."""
        image = self._backdrop.copy()
        if index is None:
            return image
        image.paste(self._view.following(index, self._near, self._reach), CLOUD_AT)
        if not self._dataset.depth_stream:
            _tag(image, CLOUD_AT, "Camera path")
            _tag(image, DEPTH_AT, "No depth")
            return image
        _tag(image, CLOUD_AT, "Fused cloud and camera path")
        try:
            depth = Image.fromarray(self._dataset.depth(index))
        except InputError:
            _tag(image, DEPTH_AT, f"The depth of frame {self._dataset.frame[index]} cannot be read")
            return image
        along = self._along_scale(np.asarray(depth.resize(self.fitted_size, Image.Resampling.NEAREST)))
        panel = Image.fromarray(np.where(np.isnan(along), 255, 254 * along.clip(0, 1)).astype(np.uint8))
        panel.putpalette(_DEPTH_COLOURS.tobytes() + bytes(PANEL))
        _paste_centred(image, panel, DEPTH_AT)
        _tag(image, DEPTH_AT, "Depth")
        return image

    def with_moment(self, image: Image.Image, moment: Moment, picture: Rgb | None) -> Image.Image:
        if picture is not None:
            _paste_centred(image, Image.fromarray(picture), COLOUR_AT)
        _tag(image, COLOUR_AT, "Colour" if picture is not None else "No colour picture")
        if moment.player:
            self._paint_player(image, moment.player)
        letter(image, (SIZE[0] - 190, 22), f"frame {moment.frame}", INK, 16)
        if moment.time_s is not None:
            letter(image, (SIZE[0] - 76, 22), f"{moment.time_s:.2f} s", FAINT, 16)
        first, last = self._moments[0].frame, self._moments[-1].frame
        done = (moment.frame - first + 1) / max(last - first + 1, 1)
        image.paste(ACCENT, (0, 0, round(SIZE[0] * min(max(done, 0), 1)), 3))
        return image

    def _along_scale(self, depth: Float32s) -> Float32s:
        return np.log(depth / self._near) / math.log(self._far / self._near)

    def _paint_backdrop(self) -> Image.Image:
        image = Image.new("RGB", SIZE, BACKGROUND)
        for (x, y), (width, height) in [(COLOUR_AT, PANEL_SIZE), (DEPTH_AT, PANEL_SIZE), (CLOUD_AT, CLOUD_SIZE)]:
            image.paste(PANEL, (x, y, x + width, y + height))
        name = "".join(filter(str.isprintable, self._dataset.profile.root.absolute().name))[:50]
        x = 12 + letter(image, (12, 22), "pyspatial", ACCENT, 16) + 12
        x += letter(image, (x, 22), name, INK, 16) + 16
        if self._dataset.non_trainable:
            letter(image, (x, 22), "non-trainable: for inspection only", (255, 120, 120), 16)

        if not self._dataset.depth_stream:
            return image
        unit = {1: " m", 0.001: " mm"}.get(self._dataset.profile.unit_m or 0, "")
        steps = (1, 2, 5) if self._far > 8 * self._near else (1, 1.5, 2, 3, 4, 5, 7)
        powers = range(math.floor(math.log10(self._near)), math.ceil(math.log10(self._far)))
        values = np.array([step * 10.0**power for power in powers for step in steps], np.float32)
        labels = zip(self._along_scale(values).tolist(), (f"{value:g}{unit}" for value in values), strict=True)
        box = (DEPTH_AT[0], DEPTH_AT[1] + PANEL_SIZE[1] + 6, PANEL_SIZE[0], 8)
        draw_scale(image, box, _DEPTH_COLOURS, [label for label in labels if 0.02 < label[0] < 0.98])
        return image

    def _paint_player(self, image: Image.Image, player: PlayerInput) -> None:
        draw, (left, top) = ImageDraw.Draw(image, "RGBA"), KEYS_AT
        others = sorted(set(player.keys) - set(KEYS))[:4]
        for key, (x, y, width) in (KEYS | {key: (160 + 54 * i, 60, 50) for i, key in enumerate(others)}).items():
            x, y, is_down = left + x, top + y, key in player.keys
            draw.rounded_rectangle([x, y, x + width, y + 26], 5, ACCENT if is_down else (*BACKGROUND, 170))
            letter(image, (x + width / 2 + 1, y + 13), key, BACKGROUND if is_down else INK, align="centre")

        radius = _MOUSE_RADIUS_PX
        x, y = COLOUR_AT[0] + PANEL_SIZE[0] - radius - 10, COLOUR_AT[1] + PANEL_SIZE[1] - radius - 10
        dx, dy = np.multiply(player.mouse, (radius - 6) / max(self._brisk_mouse, math.hypot(*player.mouse)))
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], (*BACKGROUND, 170))
        draw.line([x - radius, y, x + radius, y], RULE)
        draw.line([x, y - radius, x, y + radius], RULE)
        draw.line([x, y, x + dx, y + dy], ACCENT, 2)
        draw.ellipse([x + dx - 4, y + dy - 4, x + dx + 4, y + dy + 4], ACCENT)


def _tag(image: Image.Image, panel_at: tuple[int, int], text: str) -> None:
    x, y = panel_at[0] + 10, panel_at[1] + 10
    ImageDraw.Draw(image, "RGBA").rounded_rectangle([x, y, x + text_width(text) + 16, y + 22], 5, (*BACKGROUND, 190))
    letter(image, (x + 8, y + 11), text, INK)


def _paste_centred(image: Image.Image, panel: Image.Image, at: tuple[int, int]) -> None:
    image.paste(panel, (at[0] + (PANEL_SIZE[0] - panel.width) // 2, at[1] + (PANEL_SIZE[1] - panel.height) // 2))
