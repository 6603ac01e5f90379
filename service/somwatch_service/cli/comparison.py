"""Two models side by side, as `somwatch teach` and `somwatch models compare` print them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from somwatch_service.cli.remote import print_table
from somwatch_service.text import printable

if TYPE_CHECKING:
    from somwatch.reports import ModelComparison
    from somwatch.reports.comparison import ReplayFigures

LISTED_SENSORS = 20  # beyond those that changed


def print_comparison(comparison: "ModelComparison") -> None:
    events = [
        (event.source, event.label, _outcome(event.current), _outcome(event.candidate), event.change)
        for event in comparison.events
        if event.change != "same" or not event.candidate.right
    ]
    _section("Known events that a model gets wrong", ("SOURCE", "EVENT"), events)
    warnings = [
        (warning.fault, f"{warning.current:.0%}", f"{warning.candidate:.0%}", warning.change)
        for warning in comparison.early_warnings
    ]
    _section("Early warning: the share of each fault's growth with an alarm", ("FAULT",), warnings)
    sensors = [
        (each.sensor, _amount(each.current, each.unit), _amount(each.candidate, each.unit), each.change)
        for place, each in enumerate(comparison.smallest_changes)
        if each.change != "same" or place < LISTED_SENSORS
    ]
    _section("The smallest lasting change that is noticed", ("SENSOR",), sensors)
    if more := len(comparison.smallest_changes) - len(sensors):
        typer.echo(f"{more} more sensors are about the same.\n")
    typer.echo(comparison.summary)
    for loss in comparison.losses:
        typer.echo(f"- {printable(loss)}")


def _section(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        typer.echo(f"{title}:")
        print_table((*headings, "CURRENT", "CANDIDATE", "CHANGE"), rows)
        typer.echo()


def _outcome(outcome: "ReplayFigures") -> str:
    return f"{outcome.named} ({outcome.in_alarm:.0%} in alarm)" if outcome.in_alarm else outcome.named


def _amount(amount: float | None, unit: str) -> str:
    return "-" if amount is None else f"{amount:,g} {unit}".rstrip()
