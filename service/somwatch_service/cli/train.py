"""`somwatch train`: recordings in, a model file out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from somwatch.errors import InputError
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.model_path import check_model_output
from somwatch_service.cli.progress import show_progress
from somwatch_service.cli.reading import EventsOption, MarginOption, reads_recordings, show_notes

if TYPE_CHECKING:
    from somwatch import Settings


def register(app: typer.Typer) -> None:
    app.command()(train)


@reads_recordings
def train(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ReadOptions,
    events: EventsOption = None,
    margin: MarginOption = None,
    settings: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Optional settings.")] = None,
) -> None:
    """Learn normal operation and faults from recordings."""
    import somwatch
    from somwatch.recordings import as_recordings, label_recordings, read_events
    from somwatch_service.cli.model_report import print_summary

    # The small things are checked first, so that a slip does not cost the time of reading a large history.
    check_model_output(output)
    chosen = _read_settings(settings) if settings else somwatch.Settings()
    options = chosen.read_options(options)
    if events:
        read_events(events, options)
    with show_progress() as report:
        recordings = as_recordings(
            files, options, progress=lambda name, rows: report("Reading", 0, f"{name}: {rows:,} rows")
        )
        if events:
            recordings = label_recordings(recordings, events, options, margin)
        notes = [note for recording in recordings for note in recording.notes]
        try:
            model = somwatch.train(
                recordings, settings=chosen, progress=lambda step, done: report(step, done, "")
            )
        except InputError:
            show_notes(notes)  # how the files were read often explains the error
            raise
    model.save(output)
    show_notes([*notes, *model.summary.notes])
    print_summary(model, options.timezone)
    typer.echo(f"\nWrote {output}")


def _read_settings(path: Path) -> "Settings":
    import tomllib

    from somwatch import Settings

    try:
        return Settings.from_mapping(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not TOML in UTF-8: {error}") from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
