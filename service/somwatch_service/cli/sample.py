"""`somwatch sample`: files to try the other commands on."""

from pathlib import Path
from typing import Annotated

import typer

from somwatch.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(sample)


def sample(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write them.")] = Path(),
) -> None:
    """Write a simulated export and its work orders."""
    from somwatch.files import write_atomically
    from somwatch_service.demo_plant.export import historian_export, work_orders

    files = {folder / "skid.csv": historian_export, folder / "work_orders.csv": work_orders}
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write_atomically(path, content().encode())
        typer.echo(f"Wrote {path}")
