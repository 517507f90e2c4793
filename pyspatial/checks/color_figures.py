"""The evidence of a comparison of colour: its error over time, and its worst pairs of frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from pyspatial import _native
from pyspatial.checks.color_depth import ColorAgainstDepth
from pyspatial.checks.color_pose import ColorAgainstPoses
from pyspatial.checks.panels import side_by_side
from pyspatial.figures import Figure, Lines, Picture
from pyspatial.findings import Comparison, Finding
from pyspatial.io.picture import Gray
from pyspatial.report.drawing import gradient
from pyspatial.schema import Float32s, Floats, Rgb

_PICTURED_PAIRS = 2
_COLOURS = gradient([(40, 110, 200), (150, 200, 150), (255, 214, 80), (240, 60, 60)], 256)
_MOST_PX = 4


def color_figures(
    method: ColorAgainstDepth | ColorAgainstPoses,
    comparison: Comparison,
    findings: Sequence[Finding],
    read: Callable[[Sequence[int]], Mapping[int, Gray]],
) -> Iterator[Figure]:
    links, frame, errors = method.links, method.views.frame, comparison.frame_errors
    if not errors:
        return
    marks = {finding.code: finding.frames for finding in findings if 0 < len(finding.frames) < len(frame)}
    curve = list(errors), list(errors.values())
    yield Lines(f"{comparison.name}: error over time", "frame", method.unit, {"each frame": curve}, dict(marks))
    shown: list[int] = []
    for link in np.argsort(-links.errors).tolist():
        a, b = int(links.a[link]), int(links.b[link])
        # Pairs that are near each other show one fault again.
        if any(abs(a - other) <= len(frame) // 10 for other in shown) or len(pictures := read(sorted((a, b)))) < 2:
            continue
        names = f"Frame {frame[a]}", f"Frame {frame[b]}"
        if isinstance(method, ColorAgainstDepth):
            rgb = _draped(pictures[a], pictures[b], *method.evidence(a, b, pictures), names)
        else:
            rgb = _tracked(pictures[a], pictures[b], *method.evidence(link), names)
        title = f"{comparison.name}: frames {frame[a]} and {frame[b]}"
        yield Picture(title, rgb, f"Among the pairs that agree least: {links.errors[link]:.2f} {method.unit}")
        if len(shown := [*shown, a]) == _PICTURED_PAIRS:
            return


def _draped(first: Gray, second: Gray, draped: Float32s, tile_errors: Floats, names: tuple[str, str]) -> Rgb:
    height, width = draped.shape
    errors = tile_errors.repeat(_native.TILE, 0).repeat(_native.TILE, 1)[:height, :width]
    tint = np.where(np.isnan(errors)[..., None], 0, _colours(errors))
    panels = {
        names[0]: first,
        names[1]: second,
        "Where they differ, once moved by depth": (0.35 * draped[..., None] + 0.65 * tint).astype(np.uint8),
    }
    return np.asarray(side_by_side(panels, _COLOURS, ["alike", "unrelated"]))


def _tracked(first: Gray, second: Gray, pixels: Floats, errors_px: Floats, names: tuple[str, str]) -> Rgb:
    panels = [Image.fromarray(gray).convert("RGB") for gray in (first, second)]
    radius = max(first.shape) / 180
    for side, panel in enumerate(panels):
        draw = ImageDraw.Draw(panel)
        for row, colour in zip(pixels.tolist(), map(tuple, _colours(errors_px / _MOST_PX).tolist()), strict=True):
            x, y = row[2 * side : 2 * side + 2]
            draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
    titles = f"{names[0]}, and its tracked points", f"{names[1]}, and the same points"
    labels = ["on the epipolar line", f"{_MOST_PX} px off"]
    return np.asarray(side_by_side(dict(zip(titles, map(np.asarray, panels), strict=True)), _COLOURS, labels))


def _colours(shares: Floats) -> Rgb:
    return _COLOURS[(255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)]
