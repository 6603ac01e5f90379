"""Webhooks, against a receiver on loopback."""

import base64
import json
import logging

import pytest

from somwatch.alarms import Action
from somwatch.errors import InputError
from somwatch_service.delivery import courier
from somwatch_service.settings import load_settings
from somwatch_service.store import DEFAULT_STREAM
from somwatch_service.worker import Worker, WorkerOptions
from tests.api.plant import client_for, scrape
from tests.pager import SECRET, running_pager
from tests.servers import wait_for
from tests.store.plant import history, run_of, scored, send, status
from tests.store.test_docs import examples


@pytest.fixture
def pager(monkeypatch):
    monkeypatch.setattr(courier, "RETRY_S", (0.01, 0.05))
    with running_pager() as server:
        server.options = WorkerOptions(webhooks=server.url, webhook_secret=SECRET)
        yield server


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
    exec(examples("notifications.md", "python")[0], documented)
    for headers, body in pager.received:
        assert documented["is_genuine"](SECRET.encode(), headers, body)
        assert not documented["is_genuine"](SECRET.encode(), headers, body + b" ")
    assert json.loads(pager.received[-1][1])["alarm"]["state"] == "acknowledged"
    assert store.health().warnings == ()
    public = caplog.text + repr(store.health()) + repr(pager.options)
    assert "token-in-the-path" not in public
    assert SECRET not in public


def test_metrics_give_the_age_of_the_oldest_undelivered_change(store, pager):
    client, key = client_for(store), (DEFAULT_STREAM, pager.options.receivers()[0].name)
    pager.answer = lambda _: 503
    with Worker(store, pager.options):
        send(store, "pump", run_of("cavitation"))
        scored(store, "pump", 400)
        wait_for(lambda: hook(store).failures >= 3)
        # The first event reached Redis after its own time, and before this query gave it.
        first, there_by = history(store)[0], store.now()
        wait_for(lambda: hook(store).failures >= 6)
        least = (store.now() - there_by).total_seconds()
        metrics = scrape(client)
        most = (store.now() - first.at).total_seconds() + 0.001  # an entry's id has whole milliseconds
        assert least <= metrics["webhook_waiting_seconds"][key] <= most
        assert metrics["webhook_failures_total"][key] >= 6
        assert metrics["alarm_active"] == {("pump", "cavitation", "fault"): 1}
        pager.answer = lambda _: 200
        wait_for(lambda: hook(store).backlog == 0)
    assert scrape(client)["webhook_waiting_seconds"] == {key: 0}


def test_a_standard_secret_is_decoded():
    secret = "whsec_" + base64.b64encode(b"\0a longer key").decode()
    (webhook,) = WorkerOptions(webhooks="http://127.0.0.1/", webhook_secret=secret).receivers()
    assert webhook.key == b"\0a longer key"


@pytest.mark.parametrize("url", ["pager.example/hook", "ftp://pager.example", "http://", "http://pager:port"])
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(InputError, match="http://"):
        load_settings(webhooks=url, webhook_secret=SECRET)
