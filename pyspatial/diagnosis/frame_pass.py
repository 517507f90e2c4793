"""One pass over a rig's cameras: each frame is decoded once, for every pair of frames that it is in."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pyspatial._native import Pyramid, digest
from pyspatial.diagnosis.tracking import pyramid
from pyspatial.io.picture import Gray, Picture
from pyspatial.io.pictures import Pictures
from pyspatial.model.stream import Stream
from pyspatial.progress import track
from pyspatial.schema import Floats, Ints
from pyspatial.threads import in_threads
from pyspatial.thresholds import LEAST_CONTRAST, LEAST_SCENE_VARIANCE

_SUMMARY = {"sensor": str, "frame": int, "width": int, "height": int, "digest": pl.UInt64, "blank": bool}

FrameKey = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Pairing:
    """Pairs of frames, of one camera or of two, and the three numbers to measure on each."""

    sensors: tuple[str, str]
    rows: Ints
    """(N, 2)."""
    measure: Callable[[Pyramid, Pyramid], Floats]


class _Decoded(NamedTuple):
    width: int
    height: int
    digest: int
    blank: bool
    pyramid: Pyramid | None


def pass_over(
    cameras: Mapping[str, Stream[Pictures]], pairings: Sequence[Pairing], more_rows: Mapping[str, Ints]
) -> tuple[pl.DataFrame, dict[Pairing, Floats]]:
    """A row for each frame in a pairing or in `more_rows`, and each pairing's (N, 3) measurements.

    A frame that cannot be decoded has a null size. Its pairs, and a blank frame's, are NaN.
    """
    pairs_of: dict[FrameKey, list[tuple[Pairing, int, FrameKey, FrameKey]]] = defaultdict(list)
    for pairing in pairings:
        for number, rows in enumerate(pairing.rows.tolist()):
            a, b = zip(pairing.sensors, rows, strict=True)
            pairs_of[a].append(pair := (pairing, number, a, b))
            pairs_of[b].append(pair)
    wanted = {name: sorted({*more_rows[name].tolist(), *(r for n, r in pairs_of if n == name)}) for name in cameras}
    summaries, measured = [], {pairing: np.full((len(pairing.rows), 3), np.nan) for pairing in pairings}

    def decode(name: str) -> Generator[tuple[int, FrameKey, _Decoded | None], None, None]:
        def look(picture: Picture) -> _Decoded:
            gray = np.ascontiguousarray(picture.gray())
            blank = is_blank(gray)
            is_tracked = not blank and (name, picture.row) in pairs_of
            return _Decoded(gray.shape[1], gray.shape[0], digest(gray), blank, pyramid(gray) if is_tracked else None)

        for each in cameras[name].store.measure(wanted[name], look, value_bytes=4_000_000):
            yield int(cameras[name].ticks[each.row]), (name, each.row), each.value

    def ready(
        frames: Iterator[tuple[int, FrameKey, _Decoded | None]],
    ) -> Iterator[tuple[Pairing, int, Pyramid, Pyramid]]:
        held: dict[FrameKey, Pyramid | None] = {}
        waiting = Counter({key: len(pairs) for key, pairs in pairs_of.items()})
        for _, key, frame in frames:
            summaries.append((*key, *(frame[:4] if frame else [None] * 4)))
            advance(1)
            for pairing, number, a, b in pairs_of.get(key, ()):
                held[key] = frame and frame.pyramid
                if a in held and b in held:
                    waiting.subtract((a, b))
                    first, second = (held[end] if waiting[end] else held.pop(end) for end in (a, b))
                    if first and second:
                        yield pairing, number, first, second

    def measure(pair: tuple[Pairing, int, Pyramid, Pyramid]) -> None:
        pairing, number, first, second = pair
        measured[pairing][number] = pairing.measure(first, second)

    with ExitStack() as stack:
        advance = stack.enter_context(track("Comparing frames", sum(map(len, wanted.values()))))
        in_time = heapq.merge(*(stack.enter_context(closing(decode(name))) for name in cameras), key=lambda f: f[0])
        for _ in stack.enter_context(in_threads(measure, ready(iter(in_time)))):
            pass
    return pl.DataFrame(summaries, _SUMMARY, orient="row"), measured


def is_blank(gray: Gray) -> bool:
    """Whether a picture is of one shade, but for noise. Nearby pixels share the scene, and not the noise."""
    if min(gray.shape) < 8:
        return True
    step = max(min(gray.shape) // 64, 1)
    here, below = (part.ravel() - part.mean() for part in (gray[:-2:step, ::step], gray[2::step, ::step]))
    shared, whole = here @ below / len(here), here @ here / len(here)
    return bool(shared < max(LEAST_CONTRAST**2, LEAST_SCENE_VARIANCE * whole))
