"""Paging, filters, following, and operators who act at once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from somwatch.alarms import Action, ActionRefused, AlarmState
from somwatch.errors import InputError
from somwatch_service.store import AlarmFilter, NotFound
from somwatch_service.worker import Worker
from tests.servers import wait_for
from tests.store.plant import history, run_of, scored, send

FAULTS = "cavitation", "bearing_wear"


@pytest.fixture
def plant(connect, redis_url):
    """Twelve pumps on two streams, whose alarms were raised at the same few times."""
    store = connect(redis_url, ["north", "south"])
    for number in range(12):
        send(store, f"pump {number}", run_of(FAULTS[number % 2]), slice(200))
    with Worker(store):
        for number in range(12):
            scored(store, f"pump {number}", 200)
    assert {asset.stream for asset in store.assets()} == {"north", "south"}
    return store


def pages(fetch):
    found, cursor = [], None
    while True:
        page = fetch(cursor)
        found += page.items
        if not (cursor := page.next):
            return found


def test_pages_and_filters_miss_nothing_and_repeat_nothing(plant):
    alarms = plant.alarms.open()
    plant.forget_asset("pump 3")
    with Worker(plant):
        wait_for(lambda: len(plant.assets()) == 11)

    def ids(**filters):
        return [alarm.id for alarm in pages(lambda at: plant.alarms.page(AlarmFilter(**filters), at, 5))]

    def expected(keep):
        return [alarm.id for alarm in alarms if keep(alarm)]

    newest = alarms[0].raised_at
    assert len(ids(all=True)) == 12
    assert ids(all=True) == expected(lambda _: True)
    assert ids() == expected(lambda alarm: alarm.asset != "pump 3")
    assert ids(state="normal") == expected(lambda alarm: alarm.asset == "pump 3")
    assert ids(all=True, asset="pump 1") == expected(lambda alarm: alarm.asset == "pump 1")
    assert ids(all=True, fault="cavitation") == expected(lambda alarm: alarm.fault == "cavitation")
    assert ids(all=True, since=newest, until=newest) == expected(lambda alarm: alarm.raised_at == newest)
    assert ids(all=True, since=newest + timedelta(seconds=1)) == []

    events = history(plant)[::-1]
    assert pages(lambda at: plant.events.page(at, 5)) == events
    assert [event.alarm.asset for event in history(plant, action="retired")] == ["pump 3"]
    assert history(plant, alarm=alarms[0].id)[::-1] == [e for e in events if e.alarm.id == alarms[0].id]
    assert history(plant, since=events[0].at) == [events[0]]
    assert plant.performance().announced == len(alarms)
    for query in (plant.alarms.page, plant.events.page, plant.events.follow):
        with pytest.raises(InputError, match="cursor"):
            query(cursor="1) or (1")
    with pytest.raises(NotFound):
        plant.alarms.get("0" * 16)


def test_operators_who_act_at_once_lose_nothing_and_followers_see_it_all(plant):
    alarms = plant.alarms.open()
    _, start = plant.events.follow(None, 0)

    def press(number):
        action = (Action.ACK, Action.UNACK)[number % 2]
        plant.alarms.act(alarms[0].id, action, f"operator {number}", "at once")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(press, range(40)))
    for alarm in alarms:
        plant.alarms.act(alarm.id, Action.SUPPRESS, "ann")
    with pytest.raises(ActionRefused, match="is suppressed"):
        plant.alarms.act(alarms[0].id, Action.ACK, "bob")

    followed, end = plant.events.follow(start, 0)
    events = [event for _, event in followed if event.alarm.id == alarms[0].id]
    assert {event.by for event in events[:40]} == {f"operator {number}" for number in range(40)}
    assert [event.previous for event in events[1:]] == [event.alarm.state for event in events[:-1]]
    assert [(event.refused, event.alarm.state) for event in history(plant, by="bob")] == [
        (True, AlarmState.SUPPRESSED)
    ]
    assert len(followed) == 40 + 12 + 1
    assert plant.events.follow(followed[44][0], 0) == (followed[45:], end)
    assert plant.events.follow(end, 0.06) == ([], end)
