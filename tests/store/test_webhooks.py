"""Webhooks, against a receiver on loopback."""

import base64
import json
import logging
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from somwatch.alarms import Action
from somwatch.errors import InputError
from somwatch_service.worker import Webhook, Worker, WorkerOptions, webhooks
from tests.servers import wait_for
from tests.store.plant import history, run_of, scored, send, status
from tests.store.test_docs import examples

SECRET = "a secret of some length"


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        code = self.server.answer(json.loads(body))
        if code == 200:
            self.server.received.append((self.headers, body))
        self.send_response(code)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def pager(monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_S", (0.01, 0.05))
    with ThreadingHTTPServer(("127.0.0.1", 0), Pager) as server:
        server.received, server.answer = [], lambda _: 200
        url = f"http://127.0.0.1:{server.server_port}/token-in-the-path"
        server.options = WorkerOptions(webhooks=(Webhook(url, SECRET),))
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def hook(store):
    return status(store).webhooks[0]


def test_events_arrive_signed_in_order_and_once_through_failures_and_restarts(store, pager, caplog):
    caplog.set_level(logging.DEBUG)
    pager.answer = lambda _: 503
    with Worker(store, pager.options):
        send(store, "pump", run_of("cavitation"))
        scored(store, "pump", 400)
        wait_for(lambda: hook(store).failures >= 2)
        assert "is failing: HTTP 503" in store.health().warnings[0]
    store.alarms.act(store.alarms.open()[0].id, Action.ACK, "ann")
    assert hook(store).backlog == len(history(store))

    pager.answer = lambda _: 200
    for action in (Action.UNACK, Action.ACK):
        with Worker(store, pager.options):
            store.alarms.act(store.alarms.open()[0].id, action, "ann")
            wait_for(lambda: hook(store).backlog == 0)
    assert [headers["webhook-id"] for headers, _ in pager.received] == [event.id for event in history(store)]
    documented = {}
    exec(examples("alarms.md", "python")[0], documented)
    for headers, body in pager.received:
        assert documented["is_genuine"](SECRET.encode(), headers, body)
        assert not documented["is_genuine"](SECRET.encode(), headers, body + b" ")
    assert json.loads(pager.received[-1][1])["alarm"]["state"] == "acknowledged"
    assert store.health().warnings == ()
    public = caplog.text + repr(store.health()) + repr(pager.options)
    assert "token-in-the-path" not in public
    assert SECRET not in public


def test_an_event_that_is_refused_for_good_does_not_hold_up_the_next(store, pager):
    pager.answer = lambda event: 422 if event["alarm"]["asset"] == "odd" else 200
    with Worker(store, pager.options):
        for asset in ("odd", "pump"):
            send(store, asset, run_of("cavitation"))
        scored(store, "pump", 400)
        wait_for(lambda: hook(store).backlog == 0)
    assert hook(store).dropped == len(history(store, asset="odd")) > 0
    assert hook(store).delivered == len(pager.received) == len(history(store, asset="pump"))


def test_a_standard_secret_is_decoded():
    assert Webhook("http://127.0.0.1/", "whsec_" + base64.b64encode(b"\0key").decode()).key == b"\0key"


@pytest.mark.parametrize("url", ["pager.example/hook", "ftp://pager.example", "http://", "http://pager:port"])
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(InputError, match="http://"):
        Webhook(url, SECRET)
