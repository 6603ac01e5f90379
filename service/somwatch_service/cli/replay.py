"""`somwatch replay`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from somwatch.errors import InputError
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import reads_recordings, show_notes
from somwatch_service.cli.serve import DataDirOption, RedisOption


def register(app: typer.Typer) -> None:
    app.command()(replay)


@reads_recordings
def replay(
    file: Annotated[Path, typer.Argument(help="The recording to send.")],
    options: ReadOptions,
    asset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Asset to send as.  [default: the file's, else 'default']"),
    ] = None,
    redis: RedisOption = None,
    data_dir: DataDirOption = None,
    stream: Annotated[
        str | None, typer.Option(metavar="KEY", help="Stream to write to.  [default: the asset's]")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="N", min=1e-3, help="Readings a second.  [default: all at once]")
    ] = None,
) -> None:
    """Feed a file to a running service, as a plant would."""
    from somwatch.recordings import read_chunks
    from somwatch.recordings.recording import DEFAULT_ASSET
    from somwatch.recordings.tag_columns import of_one_asset
    from somwatch_service.publisher import Publisher
    from somwatch_service.running import running_redis_url
    from somwatch_service.settings import load_settings
    from somwatch_service.store import NotFound, Store, Unavailable

    store = Store.connect(running_redis_url(load_settings(redis_url=redis, data_dir=data_dir)))
    with suppress(NotFound, Unavailable):  # there may be no model yet, or no right to read it
        options = store.models.for_asset(asset or DEFAULT_ASSET)[1].read_options(options)
    publisher = Publisher(store, stream)
    sent, notes = 0, list[str]()
    began = time.monotonic()
    for chunk in read_chunks(file, options):
        notes += chunk.notes
        chunk = of_one_asset(chunk, asset) if asset else chunk
        step = max(1, int(rate / 10) if rate else len(chunk))  # when paced, at most ten sends a second
        for start in range(0, len(chunk), step):
            rows = slice(start, start + step)
            if rate:
                time.sleep(max(0.0, began + sent / rate - time.monotonic()))
            assets = (asset or DEFAULT_ASSET) if asset or chunk.assets is None else chunk.assets[rows]
            times = None if chunk.times is None else chunk.times[rows]
            try:
                publisher.send(assets, chunk.sensors, chunk.values[rows], times)
            except Unavailable as error:
                raise InputError(f"{error} {sent:,} readings were sent.") from None
            sent += len(chunk.values[rows])
    show_notes(notes)
    typer.echo(f"Sent {sent:,} readings.")
