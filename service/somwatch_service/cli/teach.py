"""`somwatch teach`: a candidate model from one episode, compared with the current one."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from somwatch.errors import InputError
from somwatch.recordings.notes import listed
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.comparison import print_comparison
from somwatch_service.cli.model_path import check_copy
from somwatch_service.cli.reading import reads_recordings, show_notes
from somwatch_service.cli.remote import LOCAL_URL, ByOption, UrlOption, call
from somwatch_service.text import printable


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
    asset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose episode it is, in a file of several machines' tags."),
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
        _teach_file(model, episode, options, label, advice, output, asset)
    else:
        raise InputError("Give either MODEL EPISODE -o CANDIDATE, or --alarm ID for a running service.")


def _teach_service(url: str, alarm: str, details: dict[str, str]) -> None:
    import msgspec

    from somwatch.reports import ModelComparison

    taught = call(url, "POST", "alarms", alarm, "teach", json=details).json()
    print_comparison(msgspec.convert(taught["comparison"], ModelComparison))
    name, version = taught["candidate"]["name"], taught["candidate"]["version"]
    *earlier, lesson = taught["lessons"]
    if earlier:
        typer.echo(f"It also holds the earlier lessons {listed([each['label'] for each in earlier])}.")
    force = " --force" * bool(taught["comparison"]["losses"])
    typer.echo(
        f"Stored as version {version} of {name}. To use it: somwatch models activate {name} {version}{force}"
    )
    show_notes(map(printable, taught["notes"]))
    if lesson["suits_baseline"]:
        _offer_baseline("--asset", lesson["asset"], "--alarm", alarm)


def _teach_file(
    model: Path, file: Path, options: ReadOptions, label: str, advice: str, output: Path, asset: str | None
) -> None:
    import somwatch
    from somwatch.detection import teaching
    from somwatch.detection.history import asset_of
    from somwatch.recordings import read
    from somwatch.recordings.recording import NORMAL
    from somwatch.recordings.tag_columns import of_one_asset
    from somwatch.reports import compare
    from somwatch_service.cli.evidence_file import is_evidence, read_evidence

    check_copy(model, output)
    current = somwatch.load(model)
    label = teaching.known_label(current, label)
    episode, own = (
        read_evidence(file, label, current)
        if is_evidence(file)
        else (read(file, current.read_options(options)), {})
    )
    episode = of_one_asset(episode, asset)
    show_notes(episode.notes)
    candidate = somwatch.teach(current, episode, label, advice, baselines=own)
    print_comparison(compare(current, candidate))
    candidate.save(output)
    typer.echo(f"Wrote the candidate to {output}. {model} is unchanged.")
    if label == NORMAL and teaching.suits_baseline(teaching.with_baselines(current, own), episode):
        asset = asset_of(episode)
        show_notes([printable(teaching.BASELINE_OFFER.format(asset=asset))])
        period = [
            word
            for pair in (("--from", options.since), ("--until", options.until))
            if pair[1]
            for word in pair
        ]
        _offer_baseline(model, file, *period, "--asset", asset, "-o", output)


def _offer_baseline(*arguments: object) -> None:
    typer.echo(f"To do that: somwatch baseline {shlex.join(map(printable, arguments))}", err=True)
