"""One display for a whole command: its stage, and the time left.

On a terminal it is a bar that is redrawn. Redirected, it is plain lines.
"""

import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import ParamSpec

from tqdm import tqdm

ANSWER = "Answer:"  # opens a line of progress that gives an answer early
_WORDS = "{desc}: {percentage:.0f}% done, {remaining} left"
_QUIET_SECONDS = 10  # between plain lines within a stage
_Facts = ParamSpec("_Facts")


class Display:
    """`shown` is whether to show anything, None for only on a terminal, or a function to call."""

    def __init__(self, shown: Callable[[int, int], None] | bool | None) -> None:
        self._listener = shown if callable(shown) else None
        self._on = sys.stderr.isatty() if shown is None else bool(shown) and not self._listener
        self.on_answer: Callable[[str, str], None] | None = None
        self._costs: Mapping[str, float] = {}
        self._bar: tqdm | None = None
        self._span = (0.0, 1.0)  # the part of the bar that the stage in hand fills

    def plan(self, costs: Mapping[str, float]) -> None:
        """Name the stages to come, in order, with their costs in any unit."""
        self._costs = costs

    def stage(self, name: str) -> None:
        """Enter one of the planned stages."""
        place = list(self._costs).index(name)
        costs = list(self._costs.values())
        self._span = (sum(costs[:place]) / sum(costs), sum(costs[: place + 1]) / sum(costs))
        self._advance(0)
        self._announce(f"Stage {place + 1} of {len(costs)}, {name}")

    def answer(
        self, name: str, word: Callable[_Facts, str], *facts: _Facts.args, **named: _Facts.kwargs
    ) -> None:
        """Pass on a result that is final. It is put into words only if someone listens."""
        if self.on_answer:
            text = word(*facts, **named)
            with tqdm.external_write_mode(sys.stderr):  # a redrawn bar makes way
                self.on_answer(name, text)

    @contextmanager
    def task(self, title: str, done: int, total: int) -> Iterator[Callable[[int], None]]:
        """Yield a function of the fits done. Without a plan, these are the whole work."""

        def report(count: int) -> None:
            if self._listener:
                self._listener(count, total)
            elif total > 1:  # a lone fit is only a small part of its stage
                self._advance((count - done) / max(total - done, 1))

        if not self._costs and done < total:
            self._announce(title)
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

    def _announce(self, title: str) -> None:
        if self._bar is not None:
            self._bar.set_description_str(title)
        elif self._on:
            self._bar = _new_bar(title)

    def _advance(self, share: float) -> None:
        if self._bar is not None:
            start, end = self._span
            self._bar.update(max(0, min(start + share * (end - start), 1) - self._bar.n))


def _new_bar(title: str) -> tqdm:
    redrawn = sys.stderr.isatty()
    return tqdm(
        desc=title,
        total=1.0,
        file=sys.stderr if redrawn else _Lines(),
        bar_format="|{bar:20}| " + _WORDS if redrawn else _WORDS,
        mininterval=0.1 if redrawn else _QUIET_SECONDS,
        miniters=0,
        smoothing=0,
        leave=False,
    )


class _Lines(io.StringIO):
    """Turns each of tqdm's redrawings into a line of its own, which suits a log."""

    def write(self, text: str) -> int:
        if line := text.strip().removesuffix(", ? left"):
            print(line, file=sys.stderr, flush=True)
        return len(text)
