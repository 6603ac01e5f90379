"""From a broker or an OPC UA server to a Redis that syncs every write, at a usual size and ten times it.

`somwatch bridge` runs as a process of its own. MQTT rates are for a backlog that waits at mosquitto. The
OPC UA server is asyncua's, in Python, so those rates measure it as much as the bridge.
"""

import argparse
import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from somwatch_service.store import DEFAULT_STREAM
from tests.bridges.plc import Plc, running_plc
from tests.bridges.site import DURABLE, Site, mqtt_source, publish
from tests.servers import mosquitto, redis_server, wait_for

SENSORS = [f"sensor_{number}" for number in range(52)]
START = 1.8e9
PATIENCE_S = 600
SENT_AT_ONCE = 20_000  # fewer than MQTT has packet ids
Messages = Sequence[tuple[str, Any]]


@contextmanager
def fresh_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder), *DURABLE) as (url, _):
        yield Site(Path(folder), url)


def entry_rate(site: Site, count: int) -> float:
    """Entries a second, from when the stream first grows until it has this many."""
    before = site.redis.xlen(DEFAULT_STREAM)

    def length(enough: Callable[[int], bool]) -> int:
        return wait_for(lambda: enough(n := site.redis.xlen(DEFAULT_STREAM)) and n, timeout=PATIENCE_S)

    first, began = length(lambda n: n > before), time.perf_counter()
    return (length(lambda n: n >= count) - first) / (time.perf_counter() - began)


def rows(count: int, assets: int) -> Messages:
    values = {name: 100.25 + number for number, name in enumerate(SENSORS)}
    return [(f"plant/P{n % assets}", values | {"time": START + n // assets}) for n in range(count)]


def tags(count: int, assets: int) -> Messages:
    topics = [f"plant/P{asset}/{name}" for asset in range(assets) for name in SENSORS]
    return [
        (topics[n % len(topics)], {"value": n / 4, "time": START + n // len(topics)}) for n in range(count)
    ]


def queue(port: int, messages: Messages) -> None:
    for start in range(0, len(messages), SENT_AT_ONCE):
        publish(port, messages[start : start + SENT_AT_ONCE])


def mqtt_rate(topic: str, messages: Messages) -> float:
    with fresh_site() as site, mosquitto(site.folder, "max_queued_messages 0") as (port, _):
        with site.bridge(mqtt_source(port, topic)):
            site.until("waiting")
        queue(port, messages)
        with site.process():
            return entry_rate(site, len(messages))


def plain_rate(messages: Messages) -> float:
    """What an engineer would write: paho, with an XADD and an acknowledgement for each message."""
    with fresh_site() as site, mosquitto(site.folder, "max_queued_messages 0") as (port, _):
        client = Client(CallbackAPIVersion.VERSION2, "plain", clean_session=False)
        client.on_connect = lambda *_: client.subscribe("plant/#", 1)
        client.on_subscribe = lambda *_: client.disconnect()
        client.connect("127.0.0.1", port)
        client.loop_forever()
        queue(port, messages)
        client.on_connect = None
        client.on_message = lambda _, __, message: site.redis.xadd(DEFAULT_STREAM, {"data": message.payload})
        client.connect("127.0.0.1", port)
        client.loop_start()
        rate = entry_rate(site, len(messages))
        client.disconnect()
        client.loop_stop()
        return rate


def opcua_rates(plc: Plc, nodes: int, scans: int) -> tuple[float, float]:
    """Values a second: live, and from the history after an outage."""
    names = {f"sensor_{number}": f"A.sensor_{number}" for number in range(nodes)}

    def play(first: int) -> None:
        for number in range(first, first + scans):
            plc.set(dict.fromkeys(names.values(), float(number)), START + number)

    with fresh_site() as site, plc.listening():
        plc.add(dict.fromkeys(names.values(), 0.0), START, history=True)
        site.file.write_text(plc.source(names, more="interval_s = 0.1"))
        with site.process():
            site.until("connected")
            began = time.perf_counter()
            play(1)
            wait_for(lambda: last_time(site) == START + scans, timeout=PATIENCE_S)
            live = nodes * scans / (time.perf_counter() - began)
        play(1 + scans)
        with site.process():
            site.until("connecting")
            began = time.perf_counter()
            wait_for(lambda: last_time(site) == START + 2 * scans, timeout=PATIENCE_S)
            return live, nodes * scans / (time.perf_counter() - began)


def last_time(site: Site) -> float:
    ((_, fields),) = site.redis.xrevrange(DEFAULT_STREAM, count=1)
    return float(json.loads(fields[b"data"])["time"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    logging.disable(logging.ERROR)  # remarks of the publisher and the server, between the rows
    count, scans = (2000, 20) if parser.parse_args().quick else (10_000, 500)

    def row(work: str, rates: Sequence[float]) -> None:
        print(f"| {work} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)

    print("| A second | Usual size | Ten times it |\n|---|---|---|")
    for work, topic, form in (
        ("JSON readings of 52 sensors", "plant/{asset}", rows),
        ("Single tags", "plant/{asset}/{tag}", tags),
    ):
        row(f"{work}: {count:,}, of 10 assets", [mqtt_rate(topic, form(k * count, k * 10)) for k in (1, 10)])
    row("Single tags, by a plain paho loop", [plain_rate(tags(k * count, k * 10)) for k in (1, 10)])
    with running_plc() as plc:
        live, filled = zip(*(opcua_rates(plc, k * len(SENSORS), scans) for k in (1, 10)), strict=True)
    row(f"OPC UA values, live: {scans} scans of 52 nodes", live)
    row("The same from the history", filled)


if __name__ == "__main__":
    main()
