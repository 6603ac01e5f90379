"""Small requests to classify, on real connections. They must not differ from the route's in any answer."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
import uvicorn
from uvicorn.server import ServerState

from somwatch_service.api import classify
from somwatch_service.api.shortcut import SMALL_BYTES, ShortcutProtocol
from somwatch_service.store import Store
from somwatch_service.store.models import ModelRegistry
from tests.api.plant import client_for, readings, run
from tests.servers import PATIENCE_S

TOKEN = "read-" + "x" * 32
ROWS = readings(run("cavitation"))
HEADERS = {"Host": "127.0.0.1", "Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def client(plant_model_path, monkeypatch):
    """It has loaded the model."""
    monkeypatch.setattr(classify, "RECHECK_S", 60)
    store = Store.in_memory()
    store.models.seed("default", plant_model_path.read_bytes())
    with client_for(store, read_token=TOKEN, admin_token="admin-" + TOKEN) as client:
        by_route(client, ROWS[:1])
        yield client


@pytest.fixture
def routed(client, monkeypatch):
    """Grows with each request that reaches the route."""
    bodies, answer = [], classify.Classifier.answer
    monkeypatch.setattr(classify.Classifier, "answer", lambda *given: bodies.append(1) or answer(*given))
    return bodies


def body_of(rows):
    return json.dumps({"readings": rows}).encode()


def by_route(client, rows, path="/v1/classify", **headers):
    reply = client.post(path, content=body_of(rows), headers=HEADERS | headers)
    return reply.status_code, dict(reply.headers), reply.content


def request(rows, path="/v1/classify", **headers):
    body = body_of(rows)
    lines = (f"{name}: {value}\r\n" for name, value in (HEADERS | headers).items())
    return f"POST {path} HTTP/1.1\r\n{''.join(lines)}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def reply_on(reader):
    status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines)
    return int(status.split()[1]), headers, await reader.readexactly(int(headers.get("content-length", 0)))


@asynccontextmanager
async def connections(client, count=1):
    config, state = uvicorn.Config(client.app, log_config=None, access_log=False, ws="none"), ServerState()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: ShortcutProtocol(config, state, {}), "127.0.0.1")
    async with server, asyncio.timeout(PATIENCE_S):
        links = [await asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(count)]
        while len(state.connections) < count:
            await asyncio.sleep(0)
        yield links
        for _, writer in links:
            writer.close()
            await writer.wait_closed()


def test_a_connection_gets_the_routes_replies_in_order_however_its_requests_are_cut(client, routed):
    plain = [ROWS[-1:], ROWS[:1], ROWS[:20], ROWS[-1:]]
    large = ROWS * (1 + SMALL_BYTES // len(body_of(ROWS)))
    windows = [*plain[:2], [{**ROWS[0], "extra": 1}], plain[2], large, [{"time": "never"}], plain[3]]
    wanted = [by_route(client, window) for window in windows]

    async def ask(size):
        async with connections(client) as [(reader, writer)]:
            for window, reply in zip(windows, wanted, strict=True):
                sent = request(window)
                for start in range(0, len(sent), size):
                    writer.write(sent[start : start + size])
                    await asyncio.sleep(0)
                assert await reply_on(reader) == reply
            assert len(routed) == len(windows) - len(plain)
            writer.write(b"".join(map(request, windows)))  # without waiting for replies
            assert [await reply_on(reader) for _ in windows] == wanted

    for size in (2**20, 97):
        routed.clear()
        asyncio.run(ask(size))


@pytest.mark.parametrize(
    ("status", "unusual"),
    [
        (401, {"Authorization": "Bearer wrong"}),
        (400, {"Host": "elsewhere.example"}),
        (403, {"Origin": "http://elsewhere.example"}),
        (404, {"path": "/v1/classify?model=other"}),
    ],
)
def test_it_refuses_what_the_route_refuses(client, status, unusual):
    async def ask():
        async with connections(client) as [(reader, writer)]:
            writer.write(request(ROWS[:1], **unusual))
            return await reply_on(reader)

    reply = asyncio.run(ask())
    assert reply == by_route(client, ROWS[:1], **unusual)
    assert reply[0] == status


def test_a_client_may_wait_to_be_asked_for_the_body_or_have_the_connection_closed(client):
    status, headers, body = by_route(client, ROWS[:1])

    async def ask():
        async with connections(client) as [(reader, writer)]:
            writer.write(request(ROWS[:1], Expect="100-continue").removesuffix(body_of(ROWS[:1])))
            assert (await reply_on(reader))[0] == 100
            writer.write(body_of(ROWS[:1]))
            assert await reply_on(reader) == (status, headers, body)
            writer.write(request(ROWS[:1], Connection="close"))
            assert await reply_on(reader) == (status, headers | {"connection": "close"}, body)
            assert await reader.read() == b""

    asyncio.run(ask())


def test_it_does_not_touch_the_store_until_the_model_is_due_to_be_checked(client, monkeypatch):
    loads, load = [], ModelRegistry.load
    monkeypatch.setattr(ModelRegistry, "load", lambda *given: loads.append(1) or load(*given))

    async def ask():
        async with connections(client) as [(reader, writer)]:
            loads.clear()
            writer.write(request(ROWS[:1]))
            return (await reply_on(reader))[0], len(loads)

    assert asyncio.run(ask()) == (200, 0)
    monkeypatch.setattr(classify, "RECHECK_S", 0)
    by_route(client, ROWS[:1])
    assert asyncio.run(ask()) == (200, 1)


@pytest.mark.parametrize("fails", [False, True])
def test_requests_that_share_a_pass_do_not_affect_each_other(client, plant_model, monkeypatch, fails):
    windows = [ROWS[:3], ROWS[-1:], ROWS[45:60]]
    alone = [by_route(client, window) for window in windows]
    passes, advance = [], type(plant_model).advance

    def counted(*given):
        passes.append(1)
        if fails and len(passes) == 1:
            raise MemoryError
        return advance(*given)

    async def together():
        async with connections(client, len(windows)) as links:
            for (_, writer), window in zip(links, windows, strict=True):
                writer.write(request(window))
            return [await reply_on(reader) for reader, _ in links]

    monkeypatch.setattr(type(plant_model), "advance", counted)
    assert asyncio.run(together()) == alone
    assert len(passes) == 1 + fails * len(windows)


@pytest.mark.parametrize("path", ["/v1/classify", "/v1/classify?model=default"], ids=["shortcut", "route"])
@pytest.mark.parametrize("piece", [7, 1 << 20])
def test_an_offer_of_http_2_is_declined_and_the_request_answered(client, path, piece):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    sent = b"".join(request([row], path, **offer) for row in ROWS[:3])

    async def talk():
        async with connections(client) as [(reader, writer)]:
            for start in range(0, len(sent), piece):
                writer.write(sent[start : start + piece])
                await asyncio.sleep(0)
            return [await reply_on(reader) for _ in range(3)]

    replies = [(status, body) for status, _, body in asyncio.run(talk())]
    assert replies == [(200, by_route(client, [row])[2]) for row in ROWS[:3]]
