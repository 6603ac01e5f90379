"""The REST interface: classification beside FastAPI with MiniSom, the fleet, alarms and model upload.

Both servers are single uvicorn processes with the same settings, and take turns under the same client.
The peer only finds each reading's winner on a 20x20 map; somwatch runs its whole detector. The plant is
synthetic, with 52 sensors and six faults. Redis is the private one, with durable writes.
"""

import argparse
import itertools
import json
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx
import numpy as np

import somwatch
from somwatch.alarms import Alarm, AlarmState, Blame, Kind
from somwatch.alarms.alarm import record
from somwatch.alarms.conditions import silence
from somwatch.recordings import Recording
from somwatch_service.private_redis import url_file
from somwatch_service.publisher import Publisher
from somwatch_service.running import HTTP_OPTIONS
from somwatch_service.store import DEFAULT_STREAM, Retention
from somwatch_service.store.boards import Boards
from somwatch_service.store.keys import Keys
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction
from tests.servers import free_port, running, wait_for

SENSORS = 52
LOADS = (("one reading, 16 clients", 1, 16), ("one reading, one client", 1, 1), ("1,000 readings", 1000, 1))


def plant(
    sensors: int, rows: int, fault: int | None = None, seed: int = 0, curved: bool = False
) -> Recording:
    """Sensors that follow five slow common causes. A fault shifts three of them.

    If `curved`, each also follows a load along a curve of its own, which takes many local models.
    """
    random = np.random.default_rng([seed, rows, 0 if fault is None else fault + 1])
    causes = random.normal(size=(rows, 5))
    for row in range(1, rows):
        causes[row] = 0.9 * causes[row - 1] + 0.4 * causes[row]
    values = 50 + causes @ np.random.default_rng(0).normal(size=(5, sensors))
    values += 0.3 * random.normal(size=values.shape)
    if curved:
        knees = np.random.default_rng(1).uniform(-1.5, 1.5, sensors)
        values += 10 * np.tanh(4 * (causes[:, :1] - knees))
    if fault is not None:
        values[:, fault : fault + 3] += 3
    labels = np.full(rows, "normal" if fault is None else f"fault_{fault}", dtype=object)
    names = tuple(f"sensor_{index:03}" for index in range(sensors))
    return Recording(names, values.round(4), 1.7e9 + 60.0 * np.arange(rows), labels)


def examples(sensors: int, curved: bool = False) -> list[Recording]:
    normal = plant(sensors, 20_000 if curved else 3000, curved=curved)
    return [normal, *(plant(sensors, 300, fault, curved=curved) for fault in range(6))]


def model_file(sensors: int, curved: bool = False) -> bytes:
    return somwatch.train(examples(sensors, curved)).to_bytes()


def run_peer(port: int) -> None:
    import uvicorn
    from fastapi import FastAPI
    from minisom import MiniSom
    from pydantic import BaseModel

    history = plant(SENSORS, 3000)
    mean, spread = history.values.mean(axis=0), history.values.std(axis=0)
    som = MiniSom(20, 20, SENSORS, random_seed=0)
    app = FastAPI()

    class Request(BaseModel):
        readings: list[dict[str, float]]

    # `async` and a typed reply are FastAPI's fastest form: no thread, and pydantic writes the JSON.
    @app.post("/v1/classify")
    async def classify(request: Request) -> dict[str, list[dict[str, int]]]:
        rows = np.array([[reading[name] for name in history.sensors] for reading in request.readings])
        winners = map(som.winner, (rows - mean) / spread)
        return {"results": [{"bmu": int(20 * row + column)} for row, column in winners]}

    uvicorn.run(app, port=port, **HTTP_OPTIONS)


def request_rate(port: int, body: bytes, connections: int, seconds: float) -> float:
    """Requests a second over kept-alive connections. An HTTP library would cost more than the servers do."""
    head = f"POST /v1/classify HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
    request = f"{head}Content-Type: application/json\r\n\r\n".encode() + body
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(connections)
        ]
        links = [(link, stack.enter_context(link.makefile("rb"))) for link in sockets]
        for link in sockets:
            link.sendall(request)
        answered, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            for link, replies in links:
                assert b" 200 " in replies.readline()
                headers = dict(line.lower().split(b": ", 1) for line in iter(replies.readline, b"\r\n"))
                replies.read(int(headers[b"content-length"]))
                link.sendall(request)
            answered += connections
    return answered / elapsed


def classification(port: int, peer_port: int | None, seconds: float) -> None:
    faulty = np.vstack([plant(SENSORS, 900, seed=1).values, plant(SENSORS, 100, 2, seed=1).values])
    readings = [dict(zip(plant(SENSORS, 1).sensors, row, strict=True)) for row in faulty.tolist()]
    for work, count, connections in LOADS:
        body = json.dumps({"readings": readings[:count]}).encode()
        ports = filter(None, (port, peer_port))
        trials = [partial(request_rate, each, body, connections, seconds) for each in ports]
        rounds = [[trial() for trial in trials] for _ in range(4)][1:]  # the first warms up
        ours, *peer = map(statistics.median, zip(*rounds, strict=True))
        against = (
            f"FastAPI with MiniSom {peer[0]:,.0f}/s | {ours / peer[0]:.1f}x" if peer else "not installed |"
        )
        print(f"| `/v1/classify`, {work} | {ours:,.0f} requests/s | {against} |", flush=True)


def closed_alarm(number: int, now: datetime) -> Alarm:
    return Alarm(
        id=f"{number:016x}",
        stream=DEFAULT_STREAM,
        asset=f"asset-{number % 1000}",
        kind=Kind.FAULT,
        fault=f"fault_{number % 6}",
        message="The asset has a fault; its suction pressure is 1.1 bar, expected 1.6.",
        blame=tuple(Blame(f"sensor_{index:03}", 1.1034, 1.6012, "bar", "low") for index in range(3)),
        state=AlarmState.NORMAL,
        active=False,
        raised_at=now - timedelta(hours=number),
        created_at=now,
        updated_at=now,
    )


def silent_alarm(number: int, now: datetime) -> Alarm:
    condition = asdict(silence(asset := f"silent-{number}", "default:1"))
    standing = {"state": AlarmState.UNACKNOWLEDGED, "active": True, "raised_at": now}
    return replace(closed_alarm(number, now), asset=asset, **condition, **standing)


def store_alarms(url: str, numbers: range, make: Callable[[int, datetime], Alarm]) -> None:
    """Written through the store's own code, since raising years of them would take too long."""
    server, keys, now = Server.from_url(url), Keys(DEFAULT_STREAM), datetime.now(UTC)
    for first in range(0, len(numbers), 500):
        alarms = [make(number, now) for number in numbers[first : first + 500]]
        boards = Boards.read(server, keys, [alarm.asset for alarm in alarms])
        boards.apply(record("raised", None, alarm, now) for alarm in alarms)
        transaction = Transaction(server, keys.head)
        boards.write(transaction, Retention())
        transaction.commit()
    server.close()


def print_time(work: str, request: Callable[[], httpx.Response], runs: int) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        request().raise_for_status()
        times.append(time.perf_counter() - start)
    print(f"| {work} | {1000 * statistics.median(times):.1f} ms | | |", flush=True)


def history_pages(client: httpx.Client, redis_url: str, most: int) -> None:
    """A name that nothing has is the slowest to search for. Each search is for another."""
    unknown = (f"nobody {number}" for number in itertools.count())
    for numbers in (range(most // 10), range(most // 10, most)):
        store_alarms(redis_url, numbers, closed_alarm)
        stored = f"{numbers.stop:,} stored"
        print_time(f"A page of 100 alarms, {stored}", partial(client.get, "/v1/alarms?all=true"), 21)
        for name, path in (("alarms", "/v1/alarms?all=true&"), ("the journal", "/v1/history?")):

            def search(path: str = path) -> httpx.Response:
                return client.get(f"{path}search={next(unknown)}")

            print_time(f"Searching {name} in vain, {stored}: the first time", search, 1)
            print_time(f"Searching {name} in vain, {stored}: after that", search, 5)
            print_time(
                f"Searching {name} for an asset, {stored}", partial(client.get, f"{path}search=t-777"), 5
            )


def floods(client: httpx.Client, redis_url: str, most: int) -> None:
    """A feed falls silent, and then one with nine times its assets."""
    first = 10**6  # past the closed alarms' ids
    for numbers in (range(first, first + most // 10), range(first + most // 10, first + most)):
        store_alarms(redis_url, numbers, silent_alarm)
        size = f"{numbers.stop - first:,} silent"
        print_time(f"Worst first, {size}: after a change", partial(client.get, "/v1/alarms?order=worst"), 1)
        for name, path in (("Worst first", "?order=worst"), ("Grouped", "/groups"), ("Counts", "/counts")):
            print_time(f"{name}, {size}", partial(client.get, f"/v1/alarms{path}"), 21)
        for action, details in (("ack", {}), ("shelve", {"duration_s": 3600}), ("unshelve", {})):
            groups = client.get("/v1/alarms/groups?kind=no_data&search=silent").json()["groups"]
            seen = [{"id": a["id"], "revision": a["revision"]} for group in groups for a in group["members"]]
            body = {"alarms": seen, **details}
            print_time(
                f"`{action}` of {len(seen):,}", partial(client.post, f"/v1/alarms/{action}", json=body), 1
            )


def fleet_pages(client: httpx.Client, redis_url: str, assets: int) -> None:
    publisher = Publisher(redis_url)
    for index in range(assets):
        run = plant(SENSORS, 30, None if index % 20 else index % 6, seed=index)  # one in twenty is in alarm
        publisher.send(f"asset-{index}", run.sensors, run.values, run.times)
    wait_for(lambda: sum(a["readings"] for a in client.get("/v1/assets").json()["assets"]) == 30 * assets)
    for path in ("/metrics", "/v1/assets"):
        print_time(f"`{path}`, {assets:,} assets", partial(client.get, path), 21)


@contextmanager
def server(folder: Path, *arguments: Any) -> Iterator[int]:
    port = free_port()
    with running([sys.executable, *arguments, port], folder / f"{port}.log", port=port, timeout=300):
        yield port


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    parser.add_argument("--peer", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        return run_peer(arguments.peer)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "plant.som").write_bytes(model_file(SENSORS))
        serve = (
            Path(sys.executable).with_name("somwatch"),
            "serve",
            folder / "plant.som",
            "--data-dir",
            folder,
        )
        port = stack.enter_context(server(folder, *serve, "--port"))
        peer = server(folder, "-m", "benchmarks.rest", "--peer")
        peer_port = stack.enter_context(peer) if find_spec("minisom") else None
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120))

        print("| Work | somwatch | Peer | Ratio |\n|---|---|---|---|")
        classification(port, peer_port, 0.1 if arguments.quick else 2.0)
        redis_url = url_file(folder).read_text().strip()
        history_pages(client, redis_url, 1000 if arguments.quick else 100_000)
        fleet_pages(client, redis_url, 40 if arguments.quick else 1000)
        floods(client, redis_url, 100 if arguments.quick else 5000)
        for sensors in (8,) if arguments.quick else (8, 52, 300):
            content = model_file(sensors)
            paths = (f"/v1/models/m{sensors}-{run}/versions" for run in range(3))
            work = f"Model upload, {sensors} sensors, {len(content) / 1e6:.1f} MB"
            print_time(work, lambda paths=paths, file=content: client.post(next(paths), content=file), 3)
    return None


if __name__ == "__main__":
    main()
