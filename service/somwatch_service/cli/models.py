"""`somwatch models`: the models of a running service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from somwatch_service.cli.comparison import print_comparison
from somwatch_service.cli.remote import LOCAL_URL, ByOption, UrlOption, call, print_table
from somwatch_service.cli.serve import DEFAULT_MODEL

commands = typer.Typer(no_args_is_help=True, help="Upload, activate and assign a running service's models.")

_Name = Annotated[str, typer.Argument(help="The model's name in the service.")]
_Asset = Annotated[str, typer.Argument(help="An asset's name, or a pattern such as 'pump-*'.")]
_Force = Annotated[bool, typer.Option("--force", help="Activate it even if it is worse than the active one.")]


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="models")


@commands.command("list")
def list_models(url: UrlOption = LOCAL_URL) -> None:
    """Show every version, and which assets the active ones serve."""
    catalog = call(url, "GET", "models").json()
    rows = []
    for model in catalog["models"]:
        assets = model["assets"] + (["(unassigned assets)"] if model["name"] == catalog["default"] else [])
        for version in model["versions"]:
            serves = (", ".join(assets) or "(no asset)") if version["version"] == model["active"] else "-"
            known = (version["added_at"][:19], version["by"], len(version["faults"]))
            rows.append((model["name"], version["version"], serves, *known, version["note"]))
    print_table(("MODEL", "VERSION", "ACTIVE FOR", "ADDED (UTC)", "BY", "FAULTS", "NOTE"), rows)
    _print_lessons(catalog["models"])


def _print_lessons(models: list[dict[str, Any]]) -> None:
    for model in models:
        if lessons := model["lessons"]:
            typer.echo(f"\nLessons waiting in {model['name']} version {lessons[-1]['version']}:")
            columns = "alarm", "asset", "label", "by"
            print_table(
                [name.upper() for name in columns], ([each[name] for name in columns] for each in lessons)
            )


@commands.command()
def upload(
    file: Annotated[Path, typer.Argument(help="A model file.")],
    by: ByOption,
    name: Annotated[str, typer.Option(help="The model's name in the service.")] = DEFAULT_MODEL,
    activate: Annotated[bool, typer.Option("--activate", help="Put it in service at once.")] = False,
    force: _Force = False,
    note: Annotated[str, typer.Option(help="What is new in this version.")] = "",
    url: UrlOption = LOCAL_URL,
) -> None:
    """Add a model file as a new version."""
    params = {"activate": activate, "force": force, "note": note, "by": by}
    added = call(url, "POST", "models", name, "versions", content=file.read_bytes(), params=params).json()
    models = call(url, "GET", "models").json()["models"]
    if any((model["name"], model["active"]) == (name, added["version"]) for model in models):
        typer.echo(f"{name} version {added['version']} is active.")
    else:
        typer.echo(f"Stored. To put it in service: somwatch models activate {name} {added['version']}")


@commands.command()
def download(name: _Name, version: str, output: Path, url: UrlOption = LOCAL_URL) -> None:
    """Save a version, or `active`, as a new file."""
    content = call(url, "GET", "models", name, "versions", version, "file").content
    with output.open("xb") as file:
        file.write(content)


@commands.command()
def compare(name: _Name, version: int, url: UrlOption = LOCAL_URL) -> None:
    """Compare a version with the active one, on known events, early warning and sensitivity."""
    import msgspec

    from somwatch.reports import ModelComparison

    reply = call(url, "GET", "models", name, "versions", version, "comparison")
    print_comparison(msgspec.json.decode(reply.content, type=ModelComparison))


@commands.command()
def activate(
    name: _Name, version: int, by: ByOption, force: _Force = False, url: UrlOption = LOCAL_URL
) -> None:
    """Put a version in service, unless it is worse than the active one."""
    call(
        url, "POST", "models", name, "activate", json={"version": version, "force": force}, params={"by": by}
    )
    typer.echo(f"{name} version {version} is active.")


@commands.command()
def rollback(
    *,
    name: _Name,
    version: Annotated[int | None, typer.Argument(help="The version to go back to.")] = None,
    by: ByOption,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Go back to the version that was active before."""
    active = call(
        url, "POST", "models", name, "rollback", json={"version": version}, params={"by": by}
    ).json()
    typer.echo(f"{name} version {active['version']} is active.")


@commands.command()
def withdraw(
    alarm: Annotated[str, typer.Argument(metavar="ID", help="The alarm that was taught.")],
    by: ByOption,
    url: UrlOption = LOCAL_URL,
) -> None:
    """Take back a lesson that is waiting for an activation."""
    call(url, "DELETE", "alarms", alarm, "teach", params={"by": by})
    typer.echo("Withdrawn.")
    _print_lessons(call(url, "GET", "models").json()["models"])


@commands.command()
def assign(asset: _Asset, name: _Name, by: ByOption, url: UrlOption = LOCAL_URL) -> None:
    """Serve an asset with a model other than the default."""
    call(url, "PUT", "assignments", asset, json={"model": name}, params={"by": by})
    typer.echo(f"{name} serves {asset}.")


@commands.command()
def unassign(asset: _Asset, by: ByOption, url: UrlOption = LOCAL_URL) -> None:
    """Undo an assignment."""
    call(url, "DELETE", "assignments", asset, params={"by": by})
    typer.echo(f"{asset} has no assignment.")


@commands.command()
def default(name: _Name, by: ByOption, url: UrlOption = LOCAL_URL) -> None:
    """Choose the model for assets that have no assignment."""
    call(url, "POST", "models", name, "default", params={"by": by})
    typer.echo(f"{name} serves every asset that has no assignment.")
