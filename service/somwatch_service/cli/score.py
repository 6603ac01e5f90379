"""`somwatch score`: a verdict per reading, as CSV."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import reads_recordings, show_notes, show_warnings

Chunk = TypeVar("Chunk")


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
    from somwatch.reports.coverage import CoverageTally
    from somwatch_service.cli.verdict_table import verdict_table

    trained = load(model)
    scorer, options = trained.scorer(), replace(trained.read_options(options), keep_untimed=True)
    notes: dict[str, None] = {}
    tally = CoverageTally()
    chunks = iter([read(file, options)]) if file.is_dir() else read_chunks(file, options)
    for index, chunk in enumerate(_read_ahead(chunks)):
        verdicts = scorer.score(chunk)
        sys.stdout.buffer.write(
            verdict_table(verdicts, chunk.assets).write_csv(include_header=not index).encode()
        )
        notes |= dict.fromkeys(verdicts.notes)
        tally.add(verdicts, chunk.assets)
    sys.stdout.flush()
    coverage = tally.result()
    show_notes([*notes, *coverage.notes()])
    show_warnings(coverage.warnings())


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Read each chunk on another core while the one before it is scored."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk
