"""One display for a whole command: its stage, and the time left.

On a terminal it is a bar that is redrawn. Redirected, it is plain lines.
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS = 10  # between plain lines within a stage
_ENOUGH = 0.02  # of the work, before a guess at the rest is worth showing


class Display:
    """`shown` is whether to show anything, None for only on a terminal, or a function to call."""

    def __init__(self, shown: Callable[[int, int], None] | bool | None) -> None:
        self._listener = shown if callable(shown) else None
        self._on = sys.stderr.isatty() if shown is None else bool(shown) and not self._listener
        self._costs: Mapping[str, float] = {}
        self._bar: tqdm | None = None
        self._begin("", 0, 1)

    def plan(self, costs: Mapping[str, float]) -> None:
        """Name the stages to come, in order, with their costs in any unit."""
        self._costs = costs

    def stage(self, name: str) -> None:
        """Enter one of the planned stages."""
        names, total = list(self._costs), sum(self._costs.values())
        before = sum(self._costs[each] for each in names[: names.index(name)])
        title = f"Stage {names.index(name) + 1} of {len(names)}, {name}"
        self._begin(title, before / total, self._costs[name] / total)
        self._show(0, announce=True)

    @contextmanager
    def task(self, title: str, done: int, total: int) -> Iterator[Callable[[int], None]]:
        """Yield a function of the fits done. Without a plan, these are the whole work."""

        def report(count: int) -> None:
            if self._listener:
                self._listener(count, total)
            elif total > 1 or not self._costs:
                self._show((count - done) / max(total - done, 1))

        if not self._costs:
            self._begin(title, 0, 1)
        if self._listener or done < total:
            report(done)
        try:
            yield report
        finally:
            if not self._costs:
                self.close()

    def close(self) -> None:
        """Take the bar away."""
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def _begin(self, title: str, before: float, width: float) -> None:
        self._title, self._before, self._width, self._done = title, before, width, before
        self._said = time.monotonic()
        if not before:
            self._start: tuple[float, float] | None = None

    def _show(self, share: float, announce: bool = False) -> None:
        if not self._on:
            return
        now, self._done = time.monotonic(), max(self._done, self._before + share * self._width)
        if self._start is None and self._done:  # from the first fit on, as it may have compiled
            self._start = now, self._done
        words = f"{self._title}: {self._done:.0%} done"
        if self._start and self._done - self._start[1] >= _ENOUGH:
            pace = (now - self._start[0]) / (self._done - self._start[1])
            words += f", about {_duration(pace * (1 - self._done))} left"
        if sys.stderr.isatty():
            self._draw(words, announce)
        elif announce or now - self._said >= _QUIET_SECONDS:
            self._said = now
            print(words, file=sys.stderr, flush=True)

    def _draw(self, words: str, at_once: bool) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(total=1.0, leave=False, miniters=0, bar_format="|{bar:20}| {desc}")
        self._bar.set_description_str(words, refresh=at_once)
        self._bar.update(min(self._done, 1) - self._bar.n)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
