"""`somwatch serve` and `somwatch worker`."""

import shlex
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from somwatch.errors import ModelFileError

DEFAULT_MODEL = "default"

RedisOption = Annotated[
    str | None,
    typer.Option("--redis", metavar="URL", help="Redis to use in place of the private one of `serve`."),
]
DataDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Folder of the private Redis.  [default: ~/.local/share/somwatch]"),
]
PortOption = Annotated[int | None, typer.Option(metavar="N", help="HTTP port; 0 picks one.  [default: 8000]")]
StreamsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--stream", metavar="KEY", help="Stream to watch. Repeatable.  [default: somwatch:readings]"
    ),
]
WebhooksOption = Annotated[
    list[str] | None, typer.Option("--webhook", metavar="URL", help="Post alarm changes here. Repeatable.")
]
NotifyOption = Annotated[
    list[str] | None,
    typer.Option("--notify", metavar="URL", help="Tell people of alarms at this Apprise URL. Repeatable."),
]


def register(app: typer.Typer) -> None:
    app.command()(serve)
    app.command()(worker)


def serve(
    model: Annotated[
        Path | None, typer.Argument(help="Model file. Without one, the models already in Redis serve.")
    ] = None,
    redis: RedisOption = None,
    streams: StreamsOption = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Any but loopback needs tokens.  [default: 127.0.0.1]"),
    ] = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
    webhooks: WebhooksOption = None,
    notify: NotifyOption = None,
    sources: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Also read from these MQTT and OPC UA sources.")
    ] = None,
    with_worker: Annotated[
        bool, typer.Option("--worker/--no-worker", help="Score the streams too, or only serve the API.")
    ] = True,
) -> None:
    """Watch streams, keep alarms, serve the API and dashboard."""
    from somwatch_service import running
    from somwatch_service.bridges.bridge import Bridge, load_feeds
    from somwatch_service.private_redis import url_file
    from somwatch_service.settings import load_settings
    from somwatch_service.worker import Worker

    settings = load_settings(
        redis_url=redis,
        streams=streams,
        host=host,
        port=port,
        data_dir=data_dir,
        webhooks=webhooks,
        notify=notify,
        sources=sources,
    )
    feeds = load_feeds(settings.sources) if settings.sources else []
    content = model.read_bytes() if model else None

    def started(url: str) -> None:
        typer.echo(f"Dashboard: {url}\nAPI:       {url}docs\nStreams:   {', '.join(store.streams())}")
        if feeds:
            typer.echo(f"Sources:   {', '.join(source.title for source, _ in feeds)}")
        if not settings.redis_url:
            file = shlex.quote(str(url_file(settings.data_dir)))
            typer.echo(
                f"Redis:     private; its URL, with the password, is in {file}. To send a reading:\n"
                f'  redis-cli -u "$(cat {file})" XADD {store.streams()[0]} "*" asset NAME SENSOR VALUE ...'
            )

    with running.long_running(), running.listen(settings) as listener, running.open_store(settings) as store:
        if content is not None:
            try:
                given = store.models.seed(DEFAULT_MODEL, content)
            except ModelFileError as error:
                raise ModelFileError(f"{model}: {error}") from None
            if (active := store.models.catalog().active[DEFAULT_MODEL]) != given.version:
                running.log.warning(
                    f"{model} is version {given.version}; version {active}, activated later, stays. "
                    f"To go back: somwatch models activate {DEFAULT_MODEL} {given.version}"
                )
        elif not store.models.catalog().versions:
            running.log.warning("There is no model yet. Add one with `somwatch models upload FILE`.")
        address = settings.address(listener.getsockname()[1])
        store.receivers.publish_address(address)
        settings = settings.model_copy(update={"public_url": address})
        with (
            Worker(store, settings) if with_worker else nullcontext(),
            Bridge(store, settings.sources, feeds) if settings.sources else nullcontext(),
        ):
            running.serve_http(store, settings, listener, started)


def worker(
    redis: RedisOption = None,
    streams: StreamsOption = None,
    data_dir: DataDirOption = None,
    webhooks: WebhooksOption = None,
    notify: NotifyOption = None,
) -> None:
    """Score streams with no HTTP server. Workers share the streams and take over from each other."""
    from somwatch_service import running
    from somwatch_service.settings import load_settings
    from somwatch_service.worker import Worker

    settings = load_settings(
        redis_url=redis, data_dir=data_dir, streams=streams, webhooks=webhooks, notify=notify
    )
    settings = running.joining(settings)
    with running.long_running(), running.open_store(settings) as store, Worker(store, settings):
        typer.echo(f"Streams: {', '.join(store.streams())}")
        threading.Event().wait()
