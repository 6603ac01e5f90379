"""The `somwatch` command. Each module adds its commands, and imports what is heavy only when one runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from somwatch.errors import InputError

# In the order that `--help` lists them.
_MODULES = [
    "inspection",
    "train",
    "score",
    "backtest",
    "teach",
    "baseline",
    "tags",
    "serve",
    "bridge",
    "replay",
    "models",
    "alarms",
    "report",
    "notify",
    "demo",
    "sample",
    "maps",
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"somwatch {version('somwatch')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Plant monitoring on a self-organizing map: names faults, warns of drift, keeps every alarm."""


def build_app() -> typer.Typer:
    # Plain help and tracebacks: loading rich would double the time that `--help` takes.
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_root)
    for name in _MODULES:
        import_module(f"{__name__}.{name}").register(app)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends with one message and exit status 1, not a traceback."""
    # Loading numba and polars makes many lasting objects, which the collector would search
    # again and again while they load, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a sensor's name may not exist in this locale
    try:
        build_app()(arguments, prog_name="somwatch")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer rows (--from, --until) or fewer sensors (--ignore).")
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        sys.exit(f"Error: {where}{error.strerror or error}")
