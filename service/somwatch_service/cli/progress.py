"""Progress on stderr: a live bar at a terminal, and a line for each step in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

_LOG_INTERVAL_S = 10  # between lines about one step

# Takes the step, the share of the whole work that is done, and a detail such as a count of rows.
Report = Callable[[str, float, str], None]


@contextmanager
def show_progress() -> Iterator[Report]:
    if not sys.stderr.isatty():
        yield _Log().report
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda step, share, detail: bar.update(task, description=f"{step} {detail}", completed=share)


class _Log:
    def __init__(self) -> None:
        self._step = ""
        self._written = 0.0

    def report(self, step: str, share: float, detail: str) -> None:
        if step != self._step or time.monotonic() - self._written > _LOG_INTERVAL_S:
            self._step, self._written = step, time.monotonic()
            typer.echo(f"[{share:4.0%}] {step} {detail}".rstrip(), err=True)
