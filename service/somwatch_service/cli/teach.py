"""`somwatch teach`: a candidate model from one episode, compared with the current one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from somwatch.errors import InputError
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.comparison import print_comparison
from somwatch_service.cli.model_path import check_model_output
from somwatch_service.cli.reading import reads_recordings, show_notes
from somwatch_service.cli.remote import LOCAL_URL, ByOption, UrlOption, call

if TYPE_CHECKING:
    from somwatch.recordings import Recording


def register(app: typer.Typer) -> None:
    app.command()(teach)


@reads_recordings
def teach(
    *,
    model: Annotated[Path | None, typer.Argument(metavar="MODEL", help="The current model's file.")] = None,
    episode: Annotated[
        Path | None,
        typer.Argument(metavar="EPISODE", help="A file from `somwatch alarms evidence`, or a recording."),
    ] = None,
    label: Annotated[str, typer.Option(metavar="NAME", help="The fault's name, or 'normal'.")],
    advice: Annotated[str, typer.Option(metavar="TEXT", help="What to check when this fault is named.")] = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CANDIDATE", help="The model file to write.")
    ] = None,
    alarm: Annotated[
        str | None, typer.Option(metavar="ID", help="Teach from this alarm of a running service instead.")
    ] = None,
    by: ByOption,
    url: UrlOption = LOCAL_URL,
    options: ReadOptions,
) -> None:
    """Name an episode as a fault, or as normal.

    The result is a candidate model, and its comparison with the current one. Nothing is activated.
    """
    if alarm and not (model or output):
        _teach_service(url, alarm, {"label": label, "advice": advice, "by": by})
    elif model and episode and output and not alarm:
        _teach_file(model, episode, options, label, advice, output)
    else:
        raise InputError("Give either MODEL EPISODE -o CANDIDATE, or --alarm ID for a running service.")


def _teach_service(url: str, alarm: str, details: dict[str, str]) -> None:
    import msgspec

    from somwatch.reports import ModelComparison

    taught = call(url, "POST", "alarms", alarm, "teach", json=details).json()
    print_comparison(msgspec.convert(taught["comparison"], ModelComparison))
    name, version = taught["candidate"]["name"], taught["candidate"]["version"]
    typer.echo(f"Stored as version {version} of {name}. To use it: somwatch models activate {name} {version}")


def _teach_file(model: Path, file: Path, options: ReadOptions, label: str, advice: str, output: Path) -> None:
    import somwatch
    from somwatch.reports import compare

    if output.resolve() == model.resolve():
        raise InputError("Write the candidate to another file, so that the current model stays as it is.")
    check_model_output(output)
    current = somwatch.load(model)
    episode = _episode(file, label, current.read_options(options))
    show_notes(episode.notes)
    candidate = somwatch.teach(current, episode, label, advice)
    print_comparison(compare(current, candidate))
    candidate.save(output)
    typer.echo(f"Wrote the candidate to {output}. {model} is unchanged.")


def _episode(path: Path, label: str, options: ReadOptions) -> "Recording":
    from somwatch.recordings import read
    from somwatch_service.cli.evidence_file import read_evidence

    with path.open("rb") as file:
        is_json = file.read(100).lstrip().startswith(b"{")
    return read_evidence(path, label) if is_json else read(path, options)
