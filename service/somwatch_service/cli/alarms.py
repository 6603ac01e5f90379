"""`somwatch alarms`: the alarms of a running service."""

from collections.abc import Callable
from typing import Annotated

import typer

from somwatch_service.cli.remote import LOCAL_URL, ByOption, ReasonOption, UrlOption, call, print_table

commands = typer.Typer(no_args_is_help=True, help="List and act on a running service's alarms.")

_Id = Annotated[str, typer.Argument(metavar="ID", help="The alarm, as `list` shows it.")]
_Asset = Annotated[str | None, typer.Option(metavar="NAME", help="Only this asset's.")]

_ACTIONS = {
    "ack": "Acknowledge an alarm.",
    "unack": "Take an acknowledgement back.",
    "unshelve": "End a shelving early.",
    "suppress": "Silence an alarm by design, until it is unsuppressed.",
    "unsuppress": "End a suppression.",
    "remove_from_service": "Silence an alarm for maintenance.",
    "return_to_service": "Put an alarm back in service.",
}


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="alarms")


@commands.command("list")
def list_alarms(
    closed_too: Annotated[bool, typer.Option("--all", help="Closed alarms too.")] = False,
    asset: _Asset = None,
    limit: Annotated[int, typer.Option(metavar="N", help="At most this many.")] = 100,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Show open alarms, newest first."""
    page = call(url, "GET", "alarms", params={"all": closed_too, "asset": asset, "limit": limit}).json()
    rows = [(a["id"], a["raised_at"][:19], a["kind"], a["state"], a["message"]) for a in page["alarms"]]
    print_table(("ID", "RAISED (UTC)", "KIND", "STATE", "MESSAGE"), rows)
    if page["next"]:
        typer.echo("There are more: raise --limit, or use `somwatch alarms export`.", err=True)
    # An empty list from a service that is blind must not read as good news.
    for problem in call(url, "GET", "status").json()["problems"]:
        typer.echo(f"Warning: {problem}", err=True)


@commands.command()
def export(
    asset: _Asset = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time.")] = None,
    baselines: Annotated[bool, typer.Option("--baselines", help="Changes to baselines too.")] = False,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Print the history of alarm changes as CSV."""
    params = {"asset": asset, "since": since, "until": until, "baselines": baselines}
    reply = call(url, "GET", "history.csv", params=params)
    typer.echo(reply.content, nl=False)


@commands.command()
def evidence(alarm: _Id, url: UrlOption = LOCAL_URL) -> None:
    """Print an alarm's readings as JSON, which `somwatch teach` reads."""
    typer.echo(call(url, "GET", "alarms", alarm, "evidence", params={"sensor": "*"}).content)


@commands.command()
def shelve(
    alarm: _Id,
    minutes: Annotated[float, typer.Option(metavar="N", help="How long until it returns.")],
    reason: ReasonOption,
    by: ByOption,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Silence an alarm for a time."""
    _act(url, alarm, "shelve", by=by, reason=reason, duration_s=minutes * 60)


def _act(url: str, alarm: str, action: str, **details: object) -> None:
    after = call(url, "POST", "alarms", alarm, action, json=details).json()
    typer.echo(f"{alarm} is now {after['state'].replace('_', ' ')}.")


def _command(action: str) -> Callable[..., None]:
    def act(alarm: _Id, by: ByOption, reason: ReasonOption = "", url: UrlOption = LOCAL_URL) -> None:
        _act(url, alarm, action, by=by, reason=reason)

    return act


for _action, _help in _ACTIONS.items():
    commands.command(_action.replace("_", "-"), help=_help)(_command(_action))
