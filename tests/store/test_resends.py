"""Readings that reach the worker twice."""

from somwatch.alarms import Action
from somwatch_service.store import AlarmFilter
from somwatch_service.worker import Worker
from tests.servers import wait_for
from tests.store.plant import history, readings, run_of, scored, send


def test_a_retry_changes_no_alarm_even_across_a_restart(store):
    run = run_of("cavitation")
    with Worker(store):
        store.append(readings("pump", run, slice(300)))
        scored(store, "pump", 300)
    (alarm,) = store.alarms.open()
    store.alarms.act(alarm.id, Action.ACK, "ann")
    before = history(store)
    with Worker(store):
        store.append(readings("pump", run, slice(50, 250)))
        send(store, "pump", run)
        assert scored(store, "pump", 400).skipped == 500
    assert history(store) == before


def test_a_retired_asset_can_be_replayed_and_its_closed_alarm_stays_closed(store, worker):
    for _ in range(2):
        send(store, "pump", run_of("cavitation"))
        scored(store, "pump", 400)
        store.forget_asset("pump")
        wait_for(lambda: not store.assets())
    assert len(store.alarms.page(AlarmFilter(all=True)).items) == 2
    assert len({event.id for event in history(store)}) == len(history(store))
