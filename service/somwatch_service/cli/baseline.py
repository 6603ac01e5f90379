"""`somwatch baseline`: one asset's own baseline, in a copy of a model or in a running service."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from somwatch.errors import InputError
from somwatch.recordings.notes import counted
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.model_path import check_copy, is_model_file
from somwatch_service.cli.reading import reads_recordings, show_notes, show_warnings
from somwatch_service.cli.remote import (
    LOCAL_URL,
    ByOption,
    ReasonOption,
    UrlOption,
    call,
    print_table,
)
from somwatch_service.text import printable

if TYPE_CHECKING:
    from somwatch import Model
    from somwatch.recordings import Recording

SENT_VALUES = 1_000_000  # of a longer file only the end is sent, which is within the limit on a request


def register(app: typer.Typer) -> None:
    app.command()(baseline)


@reads_recordings
def baseline(
    *,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[[MODEL] FILE]", help="Healthy readings, or an alarm's evidence."),
    ] = None,
    asset: Annotated[str, typer.Option(metavar="NAME", help="The machine.")] = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="NEW", help="The copy of MODEL to write.")
    ] = None,
    collect: Annotated[
        int | None, typer.Option("--next", metavar="N", help="Collect the asset's next N readings.")
    ] = None,
    alarm: Annotated[str | None, typer.Option(metavar="ID", help="Take this alarm's readings.")] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="ID", help="Take this baseline back, or stop collecting it.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if the readings look like a fault, or are not steady.")
    ] = False,
    reason: ReasonOption = "",
    by: ByOption,
    url: UrlOption = LOCAL_URL,
    options: ReadOptions,
) -> None:
    """Give a new or overhauled machine its own baseline, from a healthy period.

    MODEL FILE -o NEW writes a copy of a model. Without MODEL it is for a running service: from FILE, from
    recent readings (--from, --until), from an --alarm, or from the --next readings. With none of those, it
    shows the baselines.
    """
    paths = paths or []
    marked = not paths and (options.since or options.until)
    sources = sum(map(bool, (paths, marked, collect is not None, alarm, undo)))
    if sources > 1:
        raise InputError("Give only one of FILE, --from and --until, --next, --alarm and --undo.")
    if len(paths) > 2 or (len(paths) == 2) != bool(output) or (len(paths) == 1 and is_model_file(paths[0])):
        raise InputError("Give either MODEL FILE -o NEW, or only FILE for a running service.")
    if sources and not asset:
        raise InputError("Name the machine with --asset NAME.")
    signed = {"by": by, "reason": reason}
    if output:
        _write_copy(paths[0], paths[1], options, asset, output)
    elif not asset:
        _print_all(call(url, "GET", "baselines").json())
    elif paths:
        _print_one(_upload(url, asset, paths[0], options, {**signed, "force": force}))
    elif undo:
        _print_one(call(url, "DELETE", "baselines", asset, params={**signed, "id": undo}).json())
    elif sources:
        body = {**signed, **_period(options), "next": collect, "alarm": alarm, "force": force}
        _print_one(call(url, "POST", "baselines", asset, json=body).json())
    else:
        _print_one(call(url, "GET", "baselines", asset).json())


def _write_copy(path: Path, file: Path, options: ReadOptions, asset: str, output: Path) -> None:
    import somwatch
    from somwatch.detection.teaching import doubt_about_baseline

    check_copy(path, output)
    model = somwatch.load(path)
    period = _healthy(model, file, options, asset)
    copy = somwatch.with_baseline(model, period, asset)
    own = copy.baselines[asset]
    copy.save(output)
    typer.echo(f"The baseline of {printable(asset)} is from {counted(own.rows, 'reading')}.")
    _print_offsets(dict(zip(model.sensors, own.offset.tolist(), strict=True)), model.units)
    typer.echo(f"Wrote {output}. {path} is unchanged.")
    if doubt := doubt_about_baseline(model, period, asset, own):
        show_warnings([printable(doubt)])


def _healthy(model: "Model", file: Path, options: ReadOptions, asset: str) -> "Recording":
    from somwatch.detection.teaching import healthy_period
    from somwatch.recordings.recording import NORMAL
    from somwatch_service.cli.evidence_file import is_evidence, read_evidence

    period = healthy_period(
        model, read_evidence(file, NORMAL, model)[0] if is_evidence(file) else file, options, asset
    )
    show_notes(period.notes)
    return period


def _upload(url: str, asset: str, file: Path, options: ReadOptions, params: dict[str, object]) -> Any:
    """The file is read here, where its import options are."""
    import polars as pl

    from somwatch import Model

    name, _, version = call(url, "GET", "baselines", asset).json()["model"].partition(":")
    model = Model.from_bytes(call(url, "GET", "models", name, "versions", version, "file").content)
    period = _healthy(model, file, options, asset)
    frame = pl.from_numpy(period.values, list(period.sensors), orient="row")
    if period.times is not None:
        frame.insert_column(0, pl.from_epoch(pl.Series("time", period.times * 1e6).cast(pl.Int64), "us"))
    if len(frame) > (most := SENT_VALUES // len(period.sensors)):
        show_notes([f"Only the last {most:,} readings were used. --from and --until choose others."])
    frame.tail(most).write_parquet(content := io.BytesIO())
    return call(
        url, "PUT", "baselines", asset, content=content.getvalue(), params={**params, "name": file.name}
    ).json()


def _period(options: ReadOptions) -> dict[str, str]:
    if not (options.since or options.until):
        return {}
    from somwatch.detection.verdicts import iso_time
    from somwatch.recordings.rows import time_range

    ends = zip(("since", "until"), time_range(options), strict=True)
    return {name: iso_time(seconds) for name, seconds in ends if getattr(options, name)}


def _print_all(listing: dict[str, Any]) -> None:
    rows = [
        (entry["asset"], each["id"], each["at"][:19], each["by"], _standing(each))
        for entry in listing["baselines"]
        for each in (entry["current"], entry["collection"])
        if each
    ]
    rows += [(asset, "-", "-", "-", "needs one: off since its first reading") for asset in listing["needed"]]
    print_table(("ASSET", "ID", "SINCE (UTC)", "BY", "BASELINE"), rows)


def _print_one(entry: dict[str, Any]) -> None:
    current = entry["current"]
    if not current:
        typer.echo(printable(f"{entry['asset']} is judged against what {entry['model']} has for it."))
    if current or entry["collection"]:
        _print_all({"baselines": [entry], "needed": []})
    if current and not entry["collection"]:
        _print_offsets(current["learned"]["offsets"], entry["units"])


def _standing(each: dict[str, Any]) -> str:
    if "learned" in each:
        learned = each["learned"]
        used = f"{counted(learned['rows'], 'reading')} from {each['source']}"
        return f"not in force: {learned['problem']}" if learned["problem"] else used
    progress = f"collecting: {each['collected'] or 0:,} of {each['readings']:,} readings"
    return f"not learned: {each['problem']}" if each["problem"] else progress


def _print_offsets(offsets: Mapping[str, float], units: Mapping[str, str]) -> None:
    if rows := [(name, f"{offset:+.3g} {units.get(name, '')}") for name, offset in offsets.items() if offset]:
        typer.echo()
        print_table(("SENSOR", "OFFSET"), rows)
