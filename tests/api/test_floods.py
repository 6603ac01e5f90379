"""Many alarms at once, notes, outcomes and searches, by REST and the command line. No detector runs."""

import csv
import io
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import httpx
import pytest
import redis

from somwatch.alarms import Action, AlarmCondition, Kind, Observation, observe
from somwatch.alarms.actions import MAX_NOTES, add_note, check_revision
from somwatch.alarms.alarm import acknowledger
from somwatch.alarms.triage import by_cause
from somwatch_service.api import limits
from somwatch_service.store import AlarmFilter, Store, Unavailable, alarm_changes
from somwatch_service.store.keys import Keys
from somwatch_service.store.transaction import Transaction
from tests import servers
from tests.api.plant import client_for
from tests.cli.conftest import somwatch  # noqa: F401
from tests.delivery.plant import CAVITATION, SILENCE
from tests.store.test_queries import pages

STREAMS = "north", "south"


def happen(store, condition, *assets, stream=STREAMS[0]):
    """Put each asset in a condition, or several, or with None in none, and give the alarms that changed."""
    lease, now = store.lease(stream, "worker", 5), store.now()
    boards = lease.boards(assets)
    conditions = condition if isinstance(condition, tuple) else (condition,) if condition else ()
    for asset in assets:
        found = tuple(replace(c, message=f"{asset} has {c.fault or 'no readings'}.") for c in conditions)
        seen = Observation(stream, asset, 1, now, found)
        boards.apply(observe(boards.open(asset), seen, now))
    transaction = Transaction(lease.server, lease.keys.head)
    boards.write(transaction, lease.retention)
    assert transaction.commit() is None
    return [event.alarm for event in boards.events]


def as_seen(alarms):
    return [{"id": alarm.id, "revision": alarm.revision} for alarm in alarms]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with servers.redis_server(tmp_path_factory.mktemp("redis")) as (url, _):
        store = Store.connect(url, STREAMS)
        with client_for(store) as client:
            yield url, store, client
        store.close()


@pytest.fixture
def store(service):
    with redis.from_url(service[0]) as server:
        server.flushall()
    return service[1]


@pytest.fixture
def client(service, store):
    return service[2]


def test_each_of_many_has_its_own_result_and_its_own_line(store, client, monkeypatch):
    monkeypatch.setattr(alarm_changes, "AT_ONCE", 2)
    alarms = happen(store, SILENCE, *"abcde") + happen(store, SILENCE, "f", stream=STREAMS[1])
    (unseen,) = happen(store, SILENCE, "g")
    shelved = store.alarms.act(alarms[1].id, Action.SHELVE, "Ben", "cable", 600)
    chosen = [*as_seen(alarms), {"id": "nothing"}, *as_seen([shelved, alarms[0]])]

    reply = client.post("/v1/alarms/ack", json={"alarms": chosen, "by": "Ana", "reason": "switch"}).json()
    assert [result["id"] for result in reply["results"]] == [one["id"] for one in chosen]
    assert [result["status"] for result in reply["results"]] == [200, 409, 200, 200, 200, 200, 404, 409, 409]
    assert (reply["done"], reply["not_done"]) == (5, 4)
    assert "Ben shelved it (cable)" in reply["results"][1]["detail"]
    assert store.alarms.get(unseen.id).state == "unacknowledged"
    lines = store.events.page(by="Ana").items
    assert sorted((e.alarm.asset, e.reason, e.refused) for e in lines) == [
        (asset, "switch", asset == "b") for asset in "abcdef"
    ]


def test_a_change_in_the_midst_of_many_is_neither_lost_nor_acknowledged(store, client, monkeypatch):
    alarms = happen(store, AlarmCondition(kind=Kind.DRIFT, fault="cavitation"), *"abcd")
    commit = Transaction.commit

    def after_an_escalation(transaction):
        monkeypatch.setattr(Transaction, "commit", commit)
        happen(store, CAVITATION, "c")
        return commit(transaction)

    monkeypatch.setattr(Transaction, "commit", after_an_escalation)
    results = client.post("/v1/alarms/ack", json={"alarms": as_seen(alarms)}).json()["results"]
    assert [result["status"] for result in results] == [200, 200, 409, 200]
    assert [(a.asset, a.kind) for a in store.alarms.open() if a.state == "unacknowledged"] == [("c", "fault")]
    assert len(store.events.page(action="ack").items) == 3


def test_an_outage_in_the_midst_of_many_says_how_far_it_got(store, client, monkeypatch):
    body, commit = {"alarms": as_seen(happen(store, SILENCE, *"abc"))}, Transaction.commit

    def down(_):
        raise Unavailable("Redis is unreachable")

    def last(transaction):
        monkeypatch.setattr(Transaction, "commit", down)
        return commit(transaction)

    monkeypatch.setattr(alarm_changes, "AT_ONCE", 2)
    monkeypatch.setattr(Transaction, "commit", last)
    assert [r["status"] for r in client.post("/v1/alarms/ack", json=body).json()["results"]] == [
        200,
        200,
        503,
    ]


def test_a_request_for_many_is_taken_up_to_its_limit_and_a_bad_one_does_nothing(store, client):
    seen = as_seen(happen(store, SILENCE, "a"))
    others = [{"id": f"{number:016x}", "revision": 1} for number in range(limits.ALARMS)]
    for action, body, cause in (
        ("ack", {"alarms": seen + others}, "20"),
        ("ack", {"alarms": seen, "revision": 1}, "revision"),
        ("shelve", {"alarms": seen}, "duration"),
    ):
        reply = client.post(f"/v1/alarms/{action}", json=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
    assert len(store.events.page().items) == 1
    assert client.post("/v1/alarms/ack", json={"alarms": others[1:] + seen}).json()["done"] == 1


def test_the_worst_come_first_across_pages_and_a_silent_feed_is_one_group(store, client):
    happen(store, CAVITATION, "pump", "cleared", "shelved")
    happen(store, None, "cleared")
    store.alarms.act(next(a.id for a in store.alarms.open() if a.asset == "shelved"), "shelve", "", "", 60)
    happen(store, AlarmCondition(kind=Kind.DRIFT, fault="wear"), "fan", stream=STREAMS[1])
    silent = happen(store, SILENCE, *(f"unit {number}" for number in range(120)))

    def listed(route, name, **params):
        page = client.get(route, params=params).json()
        return page[name] + (listed(route, name, **params | {"cursor": page["next"]}) if page["next"] else [])

    worst = [alarm["asset"] for alarm in listed("/v1/alarms", "alarms", order="worst", limit=50)]
    assert (worst[0], worst[-3:], len(set(worst))) == ("pump", ["fan", "cleared", "shelved"], 124)
    assert "pump" not in {alarm["asset"] for alarm in client.get("/v1/alarms").json()["alarms"]}
    groups = listed("/v1/alarms/groups", "groups", limit=2)
    assert [len(group["members"]) for group in groups] == [1, 120, 1, 1, 1]
    assert {member["id"] for member in groups[1]["members"]} == {alarm.id for alarm in silent}
    assert client.get("/v1/alarms?order=worst&all=true").status_code == 422

    client.post("/v1/alarms/ack", json={"alarms": as_seen(silent[:20])})
    counts = client.get("/v1/alarms/counts").json()
    assert (counts["open"], counts["awaiting"], counts["unacknowledged"]) == (124, 103, 102)
    assert len(listed("/v1/alarms", "alarms", awaiting=True)) == 103


def test_only_alarms_that_say_the_same_at_one_time_share_a_cause(store):
    silent = happen(store, SILENCE, *"abcde")
    silent[3] = replace(silent[3], created_at=silent[3].created_at + timedelta(hours=1))
    silent[4] = replace(silent[4], message="e has a dead feed.")
    faults = happen(store, CAVITATION, *(f"pump {number}" for number in range(11)))
    assert sorted(map(len, by_cause(silent + faults))) == [1, 1, 3, 11]
    assert sorted(map(len, by_cause(silent[1:] + faults[1:]))) == [1] * 14


def test_notes_and_outcomes_page_nobody_and_outdate_nothing(store, client):
    (alarm,) = happen(store, CAVITATION, "pump")
    url = f"/v1/alarms/{alarm.id}"
    client.post(f"{url}/notes", json={"text": " Strainer is blocked ", "by": "Ben"})
    client.post(f"{url}/outcome", json={"outcome": "false", "by": "Ben"})
    assert client.post(f"{url}/ack", json={"by": "Ana", "revision": alarm.revision}).is_success
    happen(store, None, "pump")
    client.post(f"{url}/notes", json={"text": "Cleaned", "by": "Cy"})
    closed = client.post(f"{url}/outcome", json={"outcome": "real", "by": "Cy"}).json()

    assert (closed["state"], closed["outcome"], closed["acknowledged_by"]) == ("normal", "real", "Ana")
    assert [(n["by"], n["text"]) for n in closed["notes"]] == [
        ("Ben", "Strainer is blocked"),
        ("Cy", "Cleaned"),
    ]
    events = store.events.page(alarm=alarm.id).items[::-1]
    assert [e.action for e in events] == ["raised", "note", "outcome", "ack", "returned", "note", "outcome"]
    assert [event.announce for event in events] == [True] + [False] * 6
    assert (store.alarms.open(), store.performance().announced) == ([], 1)
    assert client.get("/v1/alarms?all=true&outcome=real").json()["alarms"] == [closed]
    assert client.post(f"{url}/outcome", json={"outcome": None}).json()["outcome"] is None
    assert client.post(f"{url}/unack").json()["acknowledged_by"] == ""

    assert client.post(f"{url}/notes", json={"text": " "}).status_code == 422
    assert client.post(f"{url}/outcome", json={}).status_code == 422
    for _ in range(MAX_NOTES - 2):
        store.alarms.add_note(alarm.id, "more", "Cy")
    assert "limit" in client.post(f"{url}/notes", json={"text": "more"}).json()["detail"]


def test_an_alarm_that_an_earlier_release_stored_takes_a_note_and_says_who_acknowledged(store):
    acknowledged = store.alarms.act(happen(store, CAVITATION, "pump")[0].id, Action.ACK, "Ana")
    old = replace(acknowledged, change=None, acknowledged_by="", announced_at=None)
    noted = add_note(old, "Seen", "Ben", store.now()).alarm
    check_revision(noted, old.revision)
    assert acknowledger(old) == noted.acknowledged_by == "Ana"


def test_history_and_journal_are_searched_by_parts_of_names(store, client):
    happen(store, CAVITATION, "Kühler_Süd 1", "Pump 2")
    (fan,) = happen(store, AlarmCondition(kind=Kind.FAULT, fault="bearing_wear"), "Fan", stream=STREAMS[1])
    store.alarms.act(fan.id, Action.ACK, "Zoë")
    happen(store, None, "Fan", stream=STREAMS[1])
    for search, alarms, events in (
        ("ÜHLER süd", ["Kühler_Süd 1"], 1),
        ("ring wear", ["Fan"], 3),
        ("zoë", ["Fan"], 1),
        ("pump, cavit", ["Pump 2"], 1),
        ("pump, zoë", [], 0),
        ("*", [], 0),
    ):
        found = client.get("/v1/alarms", params={"all": True, "search": search}).json()["alarms"]
        assert [alarm["asset"] for alarm in found] == alarms
        assert len(client.get("/v1/history", params={"search": search}).json()["events"]) == events


def test_searches_follow_changes_trimming_and_an_emptied_redis_page_by_page(service, store):
    def check(search):
        for fetch, everything, finds in (
            (
                lambda at: store.alarms.page(AlarmFilter(all=True, search=search), at, 2),
                store.alarms.page(AlarmFilter(all=True)).items,
                lambda alarm: search in f"{alarm.asset} {alarm.by}",
            ),
            (
                lambda at: store.events.page(at, 2, search=search),
                store.events.page().items,
                lambda event: search in f"{event.alarm.asset} {event.by}",
            ),
        ):
            assert pages(fetch) == list(filter(finds, everything))

    with redis.from_url(service[0]) as server:
        trims = (partial(server.xtrim, Keys(STREAMS[0]).events, kept, False) for kept in (100, 9, 1, 0))
        for number, upset in enumerate([*trims, server.flushall, lambda: None]):
            alarms = happen(store, CAVITATION, *(f"{name} {number}" for name in ("pump a", "pump b", "fan")))
            happen(store, CAVITATION, f"pump c {number}", stream=STREAMS[1])
            check("pump")
            for alarm in alarms:
                store.alarms.act(alarm.id, Action.ACK, "zed")
            upset()
            check("zed")
            check("pump")


def test_the_csv_for_excel_has_its_encoding_and_local_dates_and_the_plain_one_is_as_it_was(store, client):
    (alarm,) = happen(store, SILENCE, "Kühler")
    store.alarms.act(alarm.id, Action.REMOVE_FROM_SERVICE, "Zoë", "=1+1")
    content = client.get("/v1/history.csv?excel=true&zone=Asia/Tokyo&delimiter=%3B").content
    assert content.startswith(b"\xef\xbb\xbf")
    last, first = csv.DictReader(io.StringIO(content.decode("utf-8-sig")), delimiter=";")
    assert (
        first["at (Asia/Tokyo)"] == f"{alarm.created_at.astimezone(ZoneInfo('Asia/Tokyo')):%Y-%m-%d %H:%M:%S}"
    )
    assert (last["asset"], last["state"], last["reason"]) == ("Kühler", "out of service", "'=1+1")
    last, first = csv.DictReader(io.StringIO(client.get("/v1/history.csv").text))
    assert (datetime.fromisoformat(first["at"]), last["state"]) == (alarm.created_at, "out_of_service")
    assert "time zone" in client.get("/v1/history.csv?excel=true&zone=Atlantis").json()["detail"]


def test_the_command_line_acts_on_what_it_showed(store, client, somwatch, monkeypatch):  # noqa: F811
    monkeypatch.setattr(httpx, "request", lambda *call, timeout, **more: client.request(*call, **more))
    (fault,) = happen(store, CAVITATION, "pump")
    silent = happen(store, SILENCE, "line 1", "line 2")
    assert somwatch("alarms", "list", "--worst").out.splitlines()[1].startswith(fault.id)
    assert "Either" in somwatch("alarms", "ack", fails=True).status
    assert "--yes" in somwatch("alarms", "ack", "--kind", "no_data", fails=True).status

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda _: happen(store, SILENCE, "line 3"))
    assert somwatch("alarms", "ack", "--search", "LINE").out.count("is now acknowledged") == 2
    assert {a.asset for a in store.alarms.open() if a.state == "unacknowledged"} == {"pump", "line 3"}

    somwatch("alarms", "shelve", *(alarm.id for alarm in silent), "--minutes", 5, "--reason", "cable")
    partly = somwatch("alarms", "ack", fault.id, silent[0].id, "--by", "Ana", fails=True)
    assert ("1 of the 2" in partly.status, "is shelved" in partly.err) == (True, True)
    happen(store, None, "pump")
    somwatch("alarms", "note", fault.id, "Strainer cleaned", "--by", "Ben")
    somwatch("alarms", "outcome", fault.id, "real")
    shown = somwatch("alarms", "show", fault.id).out
    for line in ("closed, acknowledged by Ana", "Outcome: real", "Ben: Strainer cleaned"):
        assert line in shown
