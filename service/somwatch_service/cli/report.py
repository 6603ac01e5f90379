"""`somwatch report`: a running service's report on a period."""

import re
from pathlib import Path
from typing import Annotated

import typer

from somwatch.errors import InputError
from somwatch_service.cli.remote import LOCAL_URL, UrlOption, call


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")] = Path("report.html"),
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="A calendar month.")] = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time, or else now.")] = None,
    days: Annotated[float | None, typer.Option(metavar="N", help="The period's length, or else 30.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = "UTC",
    asset: Annotated[str | None, typer.Option(metavar="PATTERN", help="Only these, as in 'Pump *'.")] = None,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Write a running service's report on a period, as one printable HTML file."""
    from somwatch.files import write_atomically

    check_report_path(output)
    period = {"month": month, "since": since, "until": until, "days": days, "timezone": timezone}
    try:
        reply = call(url, "GET", "report", params={**period, "asset": asset})
    except InputError as error:
        text = str(error).replace("The parameter 'since'", "--from")
        raise InputError(re.sub(r"^The parameter '(\w+)'", r"--\1", text)) from None
    write_atomically(output, reply.content)
    typer.echo(f"Wrote {output}", err=True)


def check_report_path(path: Path) -> None:
    # Otherwise `--report *.csv`, with the report's name forgotten, would overwrite a recording.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name must end in .html, and {path} does not.")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder for the report.")
