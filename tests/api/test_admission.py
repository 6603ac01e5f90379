import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from somwatch_service.api import limits
from somwatch_service.api.app import create_app
from somwatch_service.settings import load_settings
from somwatch_service.store import Store


def run(scenario):
    """On a thread of its own, since the browser tests leave an event loop on this one."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, scenario).result()


def client():
    transport = httpx.ASGITransport(create_app(Store.in_memory(), load_settings()))
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")


@pytest.mark.parametrize(
    ("path", "places"),
    [("/v1/readings", limits.LARGE_REQUESTS), ("/v1/models/a/versions", 1), ("/v1/alarms/1/teach", 1)],
)
def test_costly_requests_take_turns_and_leave_the_rest_alone(monkeypatch, path, places):
    monkeypatch.setattr(limits, "TURN_S", 0.01)

    async def scenario():
        begun, go_on = asyncio.Semaphore(0), asyncio.Event()

        async def slow_body():
            begun.release()
            await go_on.wait()
            yield b"{}"

        async with client() as api:
            held = [asyncio.create_task(api.post(path, content=slow_body())) for _ in range(places)]
            for _ in held:
                await begun.acquire()
            refused = await api.post(path, content=slow_body())
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
            assert "at its limit" in refused.json()["detail"]
            assert (await api.post("/v1/readings", json={"readings": [{"flow": 1}]})).status_code == 200
            go_on.set()
            assert {reply.status_code for reply in await asyncio.gather(*held)} == {422}
            assert (await api.post(path, content=slow_body())).status_code == 422

    run(scenario())


def test_stalled_calls_to_classify_keep_no_readings_waiting(monkeypatch):
    monkeypatch.setattr(limits, "TURN_S", 0.01)

    async def scenario():
        begun = asyncio.Semaphore(0)

        async def stalled():
            begun.release()
            yield await asyncio.Future()

        async with client() as api:
            held = [
                asyncio.create_task(api.post("/v1/classify", content=stalled()))
                for _ in range(limits.LARGE_REQUESTS)
            ]
            for _ in held:
                await begun.acquire()
            assert (await api.post("/v1/classify", content=stalled())).status_code == 429
            assert (
                await api.post("/v1/readings", json={"readings": [{"note": "x" * 1000}] * 100})
            ).is_success

    run(scenario())


def test_a_sender_that_stalls_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(limits, "BODY_S", 0.01)

    async def stalled():
        yield b"SOM"
        await asyncio.Event().wait()

    async def scenario():
        async with client() as api:
            for _ in range(2):
                assert (await api.post("/v1/models/a/versions", content=stalled())).status_code == 408

    run(scenario())
