"""No delivery is given up in silence."""

import logging

import pytest
import redis

from somwatch_service.delivery import courier
from somwatch_service.store import DEFAULT_STREAM
from somwatch_service.store.keys import Keys
from tests.api.plant import client_for, scrape
from tests.delivery.plant import accepted, raise_alarms, receivers, serving, until
from tests.servers import wait_for

STANDARD_SECRET = "whsec_YSBrZXkgb2Ygc29tZSBsZW5ndGg"


def assets(pager):
    return [event["alarm"]["asset"] for event in accepted(pager)]


def test_a_spell_of_400_loses_nothing_and_keeps_the_order(store, pager):
    def recovering(event):
        if event["alarm"]["asset"] == "a":
            pager.answer = lambda _: 200
        return pager.answer(event) if pager.answer is not recovering else 400

    pager.answer = lambda _: 400
    with serving(store, STANDARD_SECRET, webhooks=pager.url):
        raise_alarms(store, "a", "b", "c")
        until(store, set_aside=3, backlog=3)
        pager.answer = recovering
        raise_alarms(store, "d")
        after = until(store, backlog=0)
    assert assets(pager) == ["a", "b", "c", "d"]
    assert (after.delivered, after.dropped, store.health().warnings) == (4, 0, ())


def test_a_refused_event_holds_up_no_other_and_shows_until_it_is_resent(store, pager, monkeypatch):
    client = client_for(store)
    pager.answer = lambda event: 422 if event["alarm"]["asset"] == "odd" else 200
    with serving(store, webhooks=pager.url):
        raise_alarms(store, "odd", "pump")
        name = until(store, delivered=1, set_aside=1, error=None).name
    monkeypatch.setattr(courier, "RETRY_S", (3600, 3600))
    failures = receivers(store)[0].failures
    with serving(store, webhooks=pager.url):
        until(store, failures=failures + 1)
        (warning,) = client.get("/v1/status").json()["warnings"]
        assert "set aside (HTTP 422): 1" in warning
        metrics, key = scrape(client), (DEFAULT_STREAM, name)
        assert metrics["webhook_set_aside_changes"] == metrics["webhook_backlog_changes"] == {key: 1}
        assert metrics["webhook_waiting_seconds"][key] > 0

        pager.answer = lambda _: 200
        assert client.post(f"/v1/receivers/{name}/resend").status_code == 204
        until(store, backlog=0)
    assert (assets(pager), store.health().warnings) == (["pump", "odd"], ())
    assert client.post("/v1/receivers/nobody/resend").status_code == 404


def test_a_resend_that_fails_shows_the_new_reason(store, pager, monkeypatch):
    monkeypatch.setattr(courier, "REFUSED_TRIES", 1)
    pager.answer = lambda _: 400
    with serving(store, webhooks=pager.url):
        raise_alarms(store, "pump")
        name = until(store, set_aside=1, error="HTTP 400").name
        pager.answer = lambda _: 401
        store.receivers.resend(name)
        until(store, set_aside=1, error="HTTP 401")


def test_events_that_are_refused_for_good_do_not_keep_others_set_aside(store, pager, monkeypatch):
    monkeypatch.setattr(courier, "REFUSED_AT_ONCE", 2)
    monkeypatch.setattr(courier, "REFUSED_TRIES", 1)
    pager.answer = lambda _: 422
    with serving(store, webhooks=pager.url):
        raise_alarms(store, "odd 1", "odd 2", "odd 3", "odd 4", "pump")
        until(store, set_aside=5)
        pager.answer = lambda event: 200 if event["alarm"]["asset"] == "pump" else 422
        name = until(store, set_aside=4).name
    assert assets(pager) == ["pump"]
    client_for(store).post(f"/v1/receivers/{name}/dismiss").raise_for_status()
    (after,) = receivers(store)
    assert (after.backlog, after.dropped, store.health().warnings) == (0, 4, ())


@pytest.mark.parametrize("code", [400, 401])
def test_a_corrected_token_gets_what_was_waiting(store, pager, redis_url, caplog, code):
    caplog.set_level(logging.DEBUG)
    pager.answer = lambda _: code if "mistyped" in pager.request[0] else 200
    other = pager.url.replace("127.0.0.1", "localhost")
    with serving(store, webhooks=[f"{pager.url}-mistyped", other]):
        raise_alarms(store, "a", "b")
        wait_for(lambda: receivers(store)[0].failures > 6 and receivers(store)[1].delivered == 2)
    pager.received.clear()
    with serving(store, webhooks=[pager.url, other]):
        until(store, backlog=0)
    assert (assets(pager), len(receivers(store)), store.health().warnings) == (["a", "b"], 2, ())
    with redis.Redis.from_url(redis_url) as client:
        stored = repr([client.hgetall(key) for key in client.scan_iter(_type="hash")])
    assert "token-in-the-path" not in caplog.text + stored + repr(store.health())


def test_a_removed_receiver_shows_until_it_is_forgotten_but_only_if_it_lacks_something(store, pager):
    client = client_for(store)
    pager.answer = lambda _: 503 if "broken" in pager.request[0] else 200
    with serving(store, webhooks=[f"{pager.url}-broken", pager.url]):
        raise_alarms(store, "a")
        wait_for(lambda: receivers(store)[1].delivered)
    with serving(store):
        (left,) = receivers(store)
        assert "no longer configured. Changes that it never got: 1" in store.health().warnings[0]
    assert client.post(f"/v1/receivers/{left.name}/resend").status_code == 409
    client.post(f"/v1/receivers/{left.name}/dismiss").raise_for_status()
    assert (receivers(store), store.health().warnings) == ((), ())

    raise_alarms(store, "b")
    with serving(store, webhooks=pager.url):  # it has kept its place
        until(store, backlog=0)
    assert assets(pager) == ["a", "b"]


def test_what_passes_retention_shows_until_it_is_dismissed(store, pager, redis_url):
    client = client_for(store)
    pager.answer = lambda _: 422
    with serving(store, webhooks=pager.url):
        raise_alarms(store, "set aside")
        until(store, set_aside=1)
    raise_alarms(store, "never tried", "kept")
    with redis.Redis.from_url(redis_url) as server:
        server.xtrim(Keys(DEFAULT_STREAM).events, 1, approximate=False)
    pager.answer = lambda _: 200
    with serving(store, webhooks=pager.url):
        name = until(store, backlog=0, lost=2).name
    assert assets(pager) == ["kept"]
    assert "can no longer be delivered: 2" in store.health().warnings[0]
    assert scrape(client)["webhook_lost_changes"] == {(DEFAULT_STREAM, name): 2}
    client.post(f"/v1/receivers/{name}/dismiss").raise_for_status()
    assert (receivers(store)[0].dropped, store.health().warnings) == (2, ())


@pytest.mark.usefixtures("in_process")
def test_retry_after_is_heeded_across_a_restart_until_someone_resends(store, pager):
    pager.answer = lambda _: 429 if "slow" in pager.request[0] else 200
    pager.reply_headers = {"Retry-After": "600"}
    options = {"webhooks": [f"{pager.url}-slow", pager.url], "notify": f"{pager.channel}-slow"}
    for count, asset in enumerate("ab", 1):
        with serving(store, **options):
            raise_alarms(store, asset)
            wait_for(lambda n=count: [to.failures + to.delivered for to in receivers(store)] == [1, n, 1])
    slow = receivers(store)[::2]
    assert [round((to.not_before - store.now()).total_seconds() / 600) for to in slow] == [1, 1]
    pager.answer = lambda _: 200
    with serving(store, **options):
        for to in slow:
            store.receivers.resend(to.name)
        wait_for(lambda: [to.delivered for to in receivers(store)] == [2, 2, 2])


def test_a_failure_of_our_own_is_shown_and_tried_again(store, pager, monkeypatch):
    def broken(*_):
        raise RuntimeError(pager.url)

    with serving(store, webhooks=pager.url):
        with monkeypatch.context() as patch:
            patch.setattr("somwatch_service.delivery.webhooks.WebhookRoute.send", broken)
            raise_alarms(store, "a")
            until(store, error="RuntimeError")
        until(store, delivered=1)
