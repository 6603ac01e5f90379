"""`somwatch notify`: trying out receivers, and dealing with what they have not got."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from somwatch.errors import InputError
from somwatch_service.cli.remote import LOCAL_URL, ByOption, UrlOption, call, print_table
from somwatch_service.cli.serve import NotifyOption, WebhooksOption

commands = typer.Typer(no_args_is_help=True, help="Test notifications and webhooks, and resend to them.")

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The receiver, as `list` shows it.")]


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="notify")


@commands.command("test")
def send_test(
    urls: Annotated[list[str] | None, typer.Argument(metavar="[URL]...", help="As for --notify.")] = None,
    notify: NotifyOption = None,
    webhooks: WebhooksOption = None,
) -> None:
    """Send a test message to these URLs, or to all in the settings. It needs no running service."""
    from somwatch_service.delivery.trial import try_each
    from somwatch_service.settings import load_settings

    channels = [*(urls or ()), *(notify or ())]
    given = {"notify": channels, "webhooks": webhooks or ()} if channels or webhooks else {}
    settings = load_settings(**given)
    if not settings.notify and not settings.webhooks:
        raise InputError("There is nobody to send to. Give a URL, or set SOMWATCH_NOTIFY.")
    failures = 0
    for name, outcome in try_each(settings, datetime.now(UTC)):
        typer.echo(f"{name}: {f'failed, {outcome.error}' if outcome.error else 'sent'}")
        failures += bool(outcome.error)
    if failures:
        raise InputError("Not every test message was delivered.")


@commands.command("list")
def list_receivers(url: UrlOption = LOCAL_URL) -> None:
    """Show a running service's receivers, and what each has not got."""
    status = call(url, "GET", "status").json()
    if not status["redis_up"]:
        raise InputError(" ".join(status["problems"]))
    rows = [
        (
            *(to["name"], stream["stream"], to["delivered"], to["backlog"], to["set_aside"], to["lost"]),
            "no longer configured" if to["removed"] else to["error"] or to["refusal"] or "",
        )
        for stream in status["streams"]
        for to in stream["webhooks"]
    ]
    print_table(("NAME", "STREAM", "DELIVERED", "UNDELIVERED", "SET ASIDE", "LOST", "TROUBLE"), rows)


@commands.command()
def resend(name: _Name, url: UrlOption = LOCAL_URL) -> None:
    """Try everything that waits or was set aside again, now."""
    call(url, "POST", "receivers", name, "resend")
    typer.echo(f"What {name} has not got is being tried again. `somwatch notify list` shows how it goes.")


@commands.command()
def dismiss(name: _Name, by: ByOption, url: UrlOption = LOCAL_URL) -> None:
    """Give up what was set aside or lost, or forget a receiver that is no longer configured."""
    call(url, "POST", "receivers", name, "dismiss", params={"by": by})
    typer.echo(f"Dismissed what {name} has not got.")
