"""`somwatch score`: a verdict per reading, as CSV."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import reads_recordings, show_notes, show_warnings


def register(app: typer.Typer) -> None:
    app.command()(score)


@reads_recordings
def score(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The readings, or a folder with a file per sensor.")
    ],
    options: ReadOptions,
) -> None:
    """Print a verdict on each reading, as CSV."""
    from somwatch import load
    from somwatch.recordings import read, read_chunks
    from somwatch.recordings.ahead import one_ahead
    from somwatch.reports.coverage import CoverageTally
    from somwatch_service.cli.verdict_table import verdict_table

    trained = load(model)
    scorer, options = trained.scorer(), replace(trained.read_options(options), keep_untimed=True)
    notes: dict[str, None] = {}
    tally = CoverageTally()
    # Reading, judging and writing each have a thread, and hand on one chunk at a time.
    chunks = iter([read(file, options)]) if file.is_dir() else one_ahead(read_chunks(file, options))
    judged = one_ahead((scorer.score(chunk), chunk.assets) for chunk in chunks)
    for index, (verdicts, assets) in enumerate(judged):
        sys.stdout.buffer.write(verdict_table(verdicts, assets).write_csv(include_header=not index).encode())
        notes |= dict.fromkeys(verdicts.notes)
        tally.add(verdicts, assets)
    sys.stdout.flush()
    coverage = tally.result()
    show_notes([*notes, *coverage.notes()])
    show_warnings(coverage.warnings())
