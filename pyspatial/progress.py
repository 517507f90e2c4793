"""Progress bars. Library code announces its steps, and they are drawn only where the CLI asks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_may_draw = ContextVar("may_draw", default=False)


@contextmanager
def drawing_bars(draw: bool = True) -> Iterator[None]:
    token = _may_draw.set(draw)
    try:
        yield
    finally:
        _may_draw.reset(token)


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Give `advance(steps)`. Only the outermost bar is drawn, on standard error, if that is a terminal."""
    if not (_may_draw.get() and sys.stderr.isatty()):
        yield lambda steps: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar, drawing_bars(False):
        task = bar.add_task(escape(description), total=total)
        yield lambda steps: bar.advance(task, steps)
