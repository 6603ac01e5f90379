"""`somwatch alarms`: the alarms of a running service."""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any, Literal

import typer

from somwatch.alarms import AlarmState, Kind
from somwatch.alarms.alarm import AWAITING
from somwatch.errors import InputError
from somwatch.recordings.names import in_words
from somwatch_service.cli.remote import LOCAL_URL, ByOption, ReasonOption, UrlOption, call, print_table
from somwatch_service.text import printable

commands = typer.Typer(no_args_is_help=True, help="List and act on a running service's alarms.")

_Id = Annotated[str, typer.Argument(metavar="ID", help="The alarm, as `list` shows it.")]
_Ids = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID]...", help="The alarms, as `list` shows them; or choose them by options."),
]
_Asset = Annotated[str | None, typer.Option(metavar="NAME", help="Only this asset's.")]
_Kind = Annotated[Kind | None, typer.Option(help="Only this kind.")]
_Search = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Part of an asset's, fault's, sensor's or person's name.")
]
_Since = Annotated[str | None, typer.Option("--from", metavar="TIME", help="From this time on.")]
_Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time.")]
_Every = Annotated[bool, typer.Option("--every", help="Every open alarm that this applies to.")]
_Yes = Annotated[bool, typer.Option("--yes", help="Do not ask about the alarms that options chose.")]

_PAGE = 1000  # alarms in one request
_SOUNDING = AlarmState.UNACKNOWLEDGED, AlarmState.ACKNOWLEDGED, AlarmState.RETURNED
# Each one's help, and the states in which options choose an alarm for it.
_ACTIONS: dict[str, tuple[str, Collection[AlarmState]]] = {
    "ack": ("Acknowledge alarms.", AWAITING),
    "unack": ("Take acknowledgements back.", (AlarmState.ACKNOWLEDGED,)),
    "shelve": ("Silence alarms for a time.", _SOUNDING),
    "unshelve": ("End shelving early.", (AlarmState.SHELVED,)),
    "suppress": ("Silence alarms by design, until they are unsuppressed.", _SOUNDING),
    "unsuppress": ("End suppression.", (AlarmState.SUPPRESSED,)),
    "remove_from_service": ("Silence alarms for maintenance.", _SOUNDING),
    "return_to_service": ("Put alarms back in service.", (AlarmState.OUT_OF_SERVICE,)),
}


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="alarms")


@commands.command("list")
def list_alarms(
    closed_too: Annotated[bool, typer.Option("--all", help="Closed alarms too.")] = False,
    worst: Annotated[bool, typer.Option("--worst", help="Worst first.")] = False,
    asset: _Asset = None,
    kind: _Kind = None,
    search: _Search = None,
    since: _Since = None,
    until: _Until = None,
    limit: Annotated[int, typer.Option(metavar="N", help="At most this many.")] = 100,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Show open alarms, newest first."""
    wanted = {"asset": asset, "kind": kind, "search": search, "since": since, "until": until}
    listing = {"all": closed_too, "order": "worst" if worst else None, "limit": limit}
    page = call(url, "GET", "alarms", params=wanted | listing).json()
    _print_alarms(page["alarms"])
    if page["next"]:
        typer.echo("There are more: raise --limit, or use `somwatch alarms export`.", err=True)
    # An empty list from a service that is blind must not read as good news.
    for problem in call(url, "GET", "status").json()["problems"]:
        typer.echo(f"Warning: {problem}", err=True)


@commands.command()
def show(alarm: _Id, url: UrlOption = LOCAL_URL) -> None:
    """Show one alarm, with its outcome and notes."""
    found = call(url, "GET", "alarms", alarm).json()
    lines = [found["message"], found["advice"], f"State: {_standing(found)}"]
    lines.append(found["outcome"] and f"Outcome: {found['outcome']}")
    lines += [f"{note['at'][:19]} UTC, {note['by']}: {note['text']}" for note in found["notes"]]
    typer.echo("\n".join(map(printable, filter(None, lines))))


@commands.command()
def export(
    asset: _Asset = None,
    search: _Search = None,
    since: _Since = None,
    until: _Until = None,
    baselines: Annotated[bool, typer.Option("--baselines", help="Changes to baselines too.")] = False,
    excel: Annotated[bool, typer.Option("--excel", help="With Excel's encoding and dates.")] = False,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Of the dates for Excel.")] = "UTC",
    delimiter: Annotated[Literal[",", ";"], typer.Option(help="Between cells.")] = ",",
    url: UrlOption = LOCAL_URL,
) -> None:
    """Print the history of alarm changes as CSV."""
    wanted = {"asset": asset, "search": search, "since": since, "until": until, "baselines": baselines}
    form = {"excel": excel, "zone": timezone, "delimiter": delimiter}
    typer.echo(call(url, "GET", "history.csv", params=wanted | form).content, nl=False)


@commands.command()
def evidence(alarm: _Id, url: UrlOption = LOCAL_URL) -> None:
    """Print an alarm's readings as JSON, which `somwatch teach` reads."""
    typer.echo(call(url, "GET", "alarms", alarm, "evidence", params={"sensor": "*"}).content)


@commands.command()
def note(
    alarm: _Id,
    text: Annotated[str, typer.Argument(help="What the next shift should know.")],
    by: ByOption,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Add a note to an open or closed alarm."""
    call(url, "POST", "alarms", alarm, "notes", json={"text": text, "by": by})
    typer.echo(f"The note is on {alarm}.")


@commands.command()
def outcome(
    alarm: _Id,
    was: Annotated[Literal["real", "false", "expected", "none"], typer.Argument(help="none takes it back.")],
    by: ByOption,
    reason: ReasonOption = "",
    url: UrlOption = LOCAL_URL,
) -> None:
    """Say what an open or closed alarm turned out to be."""
    chosen = None if was == "none" else was
    call(url, "POST", "alarms", alarm, "outcome", json={"outcome": chosen, "by": by, "reason": reason})
    typer.echo(f"{alarm} is marked as {chosen}." if chosen else f"{alarm} has no outcome.")


@commands.command(help=_ACTIONS["shelve"][0])
def shelve(
    minutes: Annotated[float, typer.Option(metavar="N", help="How long until they return.")],
    reason: ReasonOption,
    by: ByOption,
    ids: _Ids = None,
    asset: _Asset = None,
    kind: _Kind = None,
    search: _Search = None,
    every: _Every = False,
    yes: _Yes = False,
    url: UrlOption = LOCAL_URL,
) -> None:
    chosen = _choose(url, "shelve", ids, every, yes, asset=asset, kind=kind, search=search)
    _act(url, "shelve", chosen, by=by, reason=reason, duration_s=minutes * 60)


def _command(action: str) -> Callable[..., None]:
    def act(
        by: ByOption,
        ids: _Ids = None,
        reason: ReasonOption = "",
        asset: _Asset = None,
        kind: _Kind = None,
        search: _Search = None,
        every: _Every = False,
        yes: _Yes = False,
        url: UrlOption = LOCAL_URL,
    ) -> None:
        chosen = _choose(url, action, ids, every, yes, asset=asset, kind=kind, search=search)
        _act(url, action, chosen, by=by, reason=reason)

    return act


def _choose(
    url: str, action: str, ids: list[str] | None, every: bool, yes: bool, **wanted: str | None
) -> list[dict[str, Any]]:
    """Those named; or those that match, as they were shown, so that one that comes later is left alone."""
    if bool(ids) == (every or any(wanted.values())):
        raise InputError("Either give alarms' ids, or choose them with --asset, --kind, --search or --every.")
    if ids:
        return [{"id": id} for id in dict.fromkeys(ids)]
    alarms, cursor = [], None
    while True:
        params = {**wanted, "order": "worst", "limit": _PAGE, "cursor": cursor}
        page = call(url, "GET", "alarms", params=params).json()
        alarms += [alarm for alarm in page["alarms"] if alarm["state"] in _ACTIONS[action][1]]
        if not (cursor := page["next"]):
            break
    if not alarms:
        typer.echo("There is no such alarm to act on.")
        return []
    _print_alarms(alarms)
    if not yes and not sys.stdin.isatty():
        raise InputError("Nothing was done. Add --yes to act on these without being asked.")
    if not yes and not typer.confirm(f"Act on these {len(alarms):,}?"):
        raise InputError("Nothing was done.")
    return list(
        {alarm["id"]: {"id": alarm["id"], "revision": alarm["revision"]} for alarm in alarms}.values()
    )


def _act(url: str, action: str, alarms: Sequence[dict[str, Any]], **details: object) -> None:
    refusals = []
    for start in range(0, len(alarms), _PAGE):
        body = {"alarms": alarms[start : start + _PAGE], **details}
        for result in call(url, "POST", "alarms", action, json=body).json()["results"]:
            if result["state"]:
                typer.echo(f"{result['id']} is now {AlarmState(result['state']).in_words}.")
            else:
                refusals.append((result["id"], result["detail"]))
    if refusals and len(alarms) == 1:
        raise InputError(printable(refusals[0][1]))
    for id, why in refusals:
        typer.echo(printable(f"{id}: {why}"), err=True)
    if refusals:
        raise InputError(f"{len(refusals):,} of the {len(alarms):,} alarms were left as they were.")


def _print_alarms(alarms: Sequence[dict[str, Any]]) -> None:
    rows = [(a["id"], a["raised_at"][:19], in_words(a["kind"]), _standing(a), a["message"]) for a in alarms]
    print_table(("ID", "RAISED (UTC)", "KIND", "STATE", "MESSAGE"), rows)


def _standing(alarm: dict[str, Any]) -> str:
    state, who = AlarmState(alarm["state"]), alarm["acknowledged_by"]
    if state is AlarmState.NORMAL and who:
        return f"{state.in_words}, acknowledged by {who}"
    return f"{state.in_words} by {who}" if state is AlarmState.ACKNOWLEDGED and who else state.in_words


for _action, (_help, _) in _ACTIONS.items():
    if _action != "shelve":
        commands.command(_action.replace("_", "-"), help=_help)(_command(_action))
