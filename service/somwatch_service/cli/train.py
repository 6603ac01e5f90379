"""`somwatch train`: recordings in, a model file out."""

from pathlib import Path
from typing import Annotated

import typer

from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import reads_recordings


def register(app: typer.Typer) -> None:
    app.command()(train)


@reads_recordings
def train(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ReadOptions,
) -> None:
    """Learn normal operation, and any labelled faults, from recordings."""
    import somwatch

    model = somwatch.train(files, options=options)
    model.save(output)
    print(model.summary)
