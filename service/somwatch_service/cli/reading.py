"""The options of every command that reads recordings, declared once."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from somwatch.recordings.options import EventOptions, ReadOptions
from somwatch.recordings.tags import TagMap

_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(text: str) -> float:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(s|m|min|h|d)|0", text)
    if not found:
        raise typer.BadParameter("write a number and a unit, such as 90s, 30min, 2h or 1d")
    return float(found[1]) * _SECONDS_IN[found[2]] if found[1] else 0.0


EventsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Fault periods, work orders or a log of status changes."),
]
MarginOption = Annotated[
    float | None,
    typer.Option(
        metavar="TIME",
        parser=_seconds,
        help="Time around each event that counts as neither normal nor faulty, such as 90s, 30min, 2h or 1d.",
        show_default="half the event, at most a day",
    ),
]


TAGS_HELP = "A pattern such as '{asset}.{sensor}', or a file with the columns tag, asset and sensor."


def parse_tags(text: str) -> TagMap:
    if "{" in text and not os.path.isfile(text):  # noqa: PTH113 (a Path raises for a name that is too long)
        return TagMap(text)
    from somwatch.recordings import read_tags

    return read_tags(text)


def _from_command_line(
    timezone: Annotated[
        str, typer.Option(metavar="ZONE", help="Zone of times that name none, such as Europe/Berlin.")
    ] = "UTC",
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read a date such as 01/02/2025."),
    ] = None,
    time_format: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="strftime pattern of unusual times.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="Decimal mark: '.' or ','.")] = None,
    time_column: Annotated[str | None, typer.Option(metavar="NAME", help="Column of times.")] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Column of labels, if not 'label'.")
    ] = None,
    asset_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Column that names the machine, if not 'asset'.")
    ] = None,
    tag_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Column of tag names in a long-form file.")
    ] = None,
    value_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Column of values in a long-form file.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Column that is not a sensor. Repeat it, or use * as a wildcard."),
    ] = None,
    tags: Annotated[str | None, typer.Option("--tags", metavar="TAGS", help=TAGS_HELP)] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Use readings from this time on.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Use readings before this time.")] = None,
    step_s: Annotated[
        float | None,
        typer.Option(
            "--step", metavar="TIME", parser=_seconds, help="Row interval for a long-form file, such as 10s."
        ),
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Worksheet of a workbook.")] = None,
    files_as: Annotated[
        str | None, typer.Option(metavar="KIND", help="What several files are: runs, sensors or assets.")
    ] = None,
) -> ReadOptions:
    return ReadOptions(
        timezone=timezone,
        day_first=day_first,
        time_format=time_format,
        decimal=decimal,
        time_column=time_column,
        label_column=label_column,
        asset_column=asset_column,
        tag_column=tag_column,
        value_column=value_column,
        ignore=tuple(ignore or ()),
        tags=parse_tags(tags) if tags else TagMap(),
        since=since,
        until=until,
        step_s=step_s,
        sheet=sheet,
        files_as=files_as,
    )


def _event_options(
    event_start: Annotated[str | None, typer.Option(metavar="NAME", help="Column of events' starts.")] = None,
    event_end: Annotated[str | None, typer.Option(metavar="NAME", help="Column of events' ends.")] = None,
    event_label: Annotated[str | None, typer.Option(metavar="NAME", help="Column of events' names.")] = None,
    event_asset: Annotated[str | None, typer.Option(metavar="NAME", help="Column of events' assets.")] = None,
    event_normal: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A status that means healthy. Repeatable.")
    ] = None,
    event_duration: Annotated[
        float | None, typer.Option(metavar="TIME", parser=_seconds, help="Length of events that have no end.")
    ] = None,
) -> EventOptions:
    return EventOptions(
        event_start, event_end, event_label, event_asset, tuple(event_normal or ()), event_duration
    )


def reads_recordings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options. It receives them in its parameter `options: ReadOptions`.

    One that takes `events` also gets the options for reading those.
    """
    shared = inspect.signature(_from_command_line).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    on_events = (
        inspect.signature(_event_options).parameters.values() if "events" in (p.name for p in own) else ()
    )
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *on_events, *shared.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = _from_command_line(**{name: given.pop(name) for name in shared})
        events = _event_options(**{p.name: given.pop(p.name) for p in on_events})
        command(**given, options=replace(options, events=events))

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def show_notes(notes: Iterable[str]) -> None:
    """Print each distinct note once, on stderr, so that stdout holds only a command's result."""
    for note in dict.fromkeys(notes):
        typer.echo(f"Note: {note}", err=True)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)
