"""`somwatch demo`."""

import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from somwatch_service.cli.serve import DEFAULT_MODEL, PortOption

if TYPE_CHECKING:
    from somwatch_service.store import Store


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    port: PortOption = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard, when run from a terminal.")] = True,
) -> None:
    """Watch a simulated plant wear out on the dashboard."""
    import tempfile
    import webbrowser

    import somwatch
    from somwatch_service import demo_plant, private_redis, running
    from somwatch_service.settings import load_settings
    from somwatch_service.store import Store
    from somwatch_service.worker import Worker

    stop = threading.Event()

    def started(url: str) -> None:
        feed = threading.Thread(target=_stream_fleet, args=(store, stop), name="demo plant")
        feed.start()
        stack.callback(feed.join)
        stack.callback(stop.set)
        typer.echo(f"Dashboard: {url}\nKeep an eye on Pump 3. Pump 4 wears slowly. Ctrl-C ends the demo.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with running.long_running(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="somwatch-demo-")))
        # Simulated alarms must never reach a real plant's Redis or pagers, whatever the environment says.
        apart: dict[str, object] = {"streams": (), "webhooks": (), "notify": ()}
        apart |= dict.fromkeys(("redis_url", "private_redis_port", "private_redis_url_copy"))
        settings = load_settings(port=port, data_dir=folder).model_copy(update=apart)
        listener = stack.enter_context(running.listen(settings))
        if private_redis.installed():
            store = stack.enter_context(running.open_store(settings))
        else:
            typer.echo(
                "No redis-server or valkey-server is installed, so the demo uses fakeredis, in memory."
            )
            store = Store.in_memory()
        typer.echo(f"Training on simulated sister pumps with {len(demo_plant.FAULTS)} faults.")
        typer.echo("The first run also compiles the detector, which takes longer.")
        store.models.seed(DEFAULT_MODEL, somwatch.train(demo_plant.fleet_history()).to_bytes())
        stack.enter_context(Worker(store, settings))
        running.serve_http(store, settings, listener, started)


def _stream_fleet(store: "Store", stop: threading.Event) -> None:
    from somwatch_service import demo_plant
    from somwatch_service.publisher import Publisher
    from somwatch_service.running import log
    from somwatch_service.store import Unavailable

    publisher = Publisher(store)
    now = time.time() // demo_plant.PERIOD_S * demo_plant.PERIOD_S
    for tick in demo_plant.fleet(start=now):
        try:
            publisher.send(demo_plant.ASSETS, tick.sensors, tick.values, tick.times)
        except Unavailable as error:
            log.warning("The simulated plant lost a reading: %s", error)
        if stop.wait(1 / demo_plant.TICKS_PER_SECOND):
            return
