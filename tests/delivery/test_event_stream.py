"""A listener's view of a Redis outage."""

import json
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from somwatch_service.api import history
from somwatch_service.api.app import create_app
from somwatch_service.settings import load_settings
from somwatch_service.store import Store
from tests import servers
from tests.delivery.plant import raise_alarms


@contextmanager
def api(store):
    """Yields the address of the HTTP side alone."""
    stopping, port = threading.Event(), servers.free_port()
    app = create_app(store, load_settings(), stopping)
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        servers.wait_for(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        stopping.set()
        server.should_exit = True
        thread.join()


def test_a_stream_opened_during_an_outage_misses_nothing_after_it(tmp_path, free_port, monkeypatch):
    store, back = Store.connect(f"redis://127.0.0.1:{free_port}"), threading.Event()
    follow, calls = store.events.follow, []

    def slow_to_notice(*arguments):
        calls.append(arguments)
        if len(calls) > 1:
            back.wait(servers.PATIENCE_S)
        return follow(*arguments)

    monkeypatch.setattr(store.events, "follow", slow_to_notice)
    monkeypatch.setattr(history, "POLL_S", 0.01)
    with api(store) as url, httpx.stream("GET", f"{url}/v1/events", timeout=servers.PATIENCE_S) as reply:
        # After anything else, an EventSource gives up for good.
        assert (reply.status_code, reply.headers["content-type"].split(";")[0]) == (200, "text/event-stream")
        data = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert next(data)["redis_up"] is False
        with servers.redis_server(tmp_path, port=free_port):
            (event,) = raise_alarms(store, "Pump 1")
            back.set()
            assert next(message for message in data if "alarm" in message)["id"] == event.id
    store.close()
