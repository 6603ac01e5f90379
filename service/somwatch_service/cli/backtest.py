"""`somwatch backtest`: what a model would have said on history that it has not seen."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import (
    EventsOption,
    MarginOption,
    reads_recordings,
    show_notes,
    show_warnings,
)
from somwatch_service.cli.report import check_report_path

if TYPE_CHECKING:
    from somwatch.reports.wording import ReportTable


def register(app: typer.Typer) -> None:
    app.command()(backtest)


@reads_recordings
def backtest(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")],
    options: ReadOptions,
    events: EventsOption = None,
    margin: MarginOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that opens in any browser.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Replay history through a model: events caught, how early, and false alarms."""
    from somwatch import load, reports
    from somwatch.files import write_atomically
    from somwatch.reports import sight, wording

    if report:
        check_report_path(report)
    result = reports.backtest(load(model), files, options=options, events=events, margin_s=margin)
    show_notes(result.notes)
    if as_json:
        print(reports.to_json(result))
    else:
        typer.echo(f"{wording.scope(result)}\n{wording.headline(result)}")
        tables = sight.added_changes(result), sight.sensors(result, sight.LISTED_SENSORS)
        for table in (*wording.tables(result), *(table for table in tables if table.rows)):
            _print_table(table)
    show_warnings(result.warnings)
    if report:
        write_atomically(report, reports.to_html(result).encode())
        typer.echo(f"Wrote {report}", err=True)


def _print_table(table: "ReportTable") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    columns = (Column(name, overflow="fold") for name in table.header)
    grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for row in table.rows:
        grid.add_row(*row)
    # Names come from users' files, so nothing in them is markup. A file or a pipe has no width to fit.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    console.print(f"\n{table.title}", style="bold")
    console.print(grid)
    if table.note:
        console.print(table.note, style="dim")
