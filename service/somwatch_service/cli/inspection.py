"""`somwatch inspect`: what is in an export, or what a model knows."""

from pathlib import Path
from typing import Annotated

import typer

from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.model_path import is_model_file
from somwatch_service.cli.reading import EventsOption, MarginOption, reads_recordings, show_notes


def register(app: typer.Typer) -> None:
    app.command()(inspect)


@reads_recordings
def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, folders, or a model.")],
    options: ReadOptions,
    events: EventsOption = None,
    margin: MarginOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each file.")] = False,
) -> None:
    """Check a recording's sensors, or describe a model."""
    if len(files) == 1 and (is_model_file(files[0]) or files[0].suffix == ".som"):
        _inspect_model(files[0], options.timezone, as_json)
    else:
        _inspect_recordings(files, options, events, margin, as_json)


def _inspect_model(path: Path, timezone: str, as_json: bool) -> None:
    from somwatch import load
    from somwatch_service.cli.model_report import model_facts, print_regions, print_summary

    model = load(path)
    if as_json:
        _print_json(model_facts(model))
    else:
        print_summary(model, timezone, every_sensor=True)
        print_regions(model)
        show_notes(model.summary.notes)


def _inspect_recordings(
    files: list[Path], options: ReadOptions, events: Path | None, margin: float | None, as_json: bool
) -> None:
    from somwatch.recordings import as_recordings, label_recordings, survey
    from somwatch_service.cli.file_report import print_survey

    recordings = as_recordings(files, options)
    if events:
        recordings = label_recordings(recordings, events, options, margin)
    for index, recording in enumerate(recordings):
        if as_json:
            _print_json(survey(recording))
        else:
            typer.echo("\n" if index else "", nl=False)
            print_survey(survey(recording), options.timezone)
    show_notes(note for recording in recordings for note in recording.notes)


def _print_json(record: object) -> None:
    import msgspec

    typer.echo(msgspec.json.encode(record, enc_hook=lambda settings: settings.model_dump()))
