"""Awkward feeds through the worker, which must raise what `score` and `backtest` do."""

from dataclasses import replace

import numpy as np
import pytest

import somwatch
from somwatch.alarms import Action, AlarmState
from somwatch.alarms.replay import replay_alarms
from somwatch.detection.verdicts import iso_time
from somwatch.reports import backtest
from somwatch_service.store import AlarmFilter, NotFound
from somwatch_service.worker import Worker
from somwatch_service.worker.silence import RHYTHM, allowed_silence, follow_pauses
from somwatch_service.worker_options import WorkerOptions
from tests.feeds import changes, parts, skid_run, with_deadband
from tests.servers import wait_for
from tests.store.plant import history, readings, scored, send, serving, status


@pytest.fixture(scope="module")
def model(plant_model_path):
    return somwatch.load(plant_model_path)


def fault_between(first, last, rows):
    run = skid_run(None, rows)
    run.values[first:last] = skid_run("cavitation", rows, onset=first).values[first:last]
    return run


def changed(run, rows, columns, values):
    run.values[rows, columns] = run.values[rows.start, columns] if values is None else values
    return run


def retimed(run, times):
    return replace(run, times=run.times[0] + np.asarray(times, float))


def feeds():
    """By name: a recording, and the alarms that it must raise. `process` is a live one of any name."""
    late = fault_between(300, 400, 400)
    return {
        "fast": (retimed(late.take(np.arange(2800, 3200) // 10), 6 * np.arange(400)), ["process"]),
        "slow": (retimed(late, 600 * np.arange(400)), ["process"]),
        "healthy back-fill": (late.take(np.r_[0:50, 250:350, 50:250, 350:400]), ["process"]),
        "past fault": (fault_between(100, 160, 400).take(np.r_[0:50, 250:300, 249:49:-1, 300:400]), ["past"]),
        "resent": (late.take(np.r_[0:350, 10:40, 90:130, 200:230, 350:400]), ["process"]),
        "set back": (retimed(late, 60 * np.arange(400) - 86_400 * (np.arange(400) > 290)), ["past"]),
        "dead": (
            changed(fault_between(300, 400, 400), slice(340, None), slice(16), None),
            ["process", "no_data"],
        ),
        "half frozen": (changed(skid_run(None, 400), slice(50, None), slice(8), None), ["sensor"]),
        "two left": (changed(skid_run(None, 400), slice(50, None), slice(14), np.nan), ["sensor", "no_data"]),
        "stuck": (changed(skid_run(None, 400), slice(0, None), 0, 100), ["sensor"]),
        "deadband": (with_deadband(late), ["process"]),
    }


def label(kind, past):
    return "past" if past else str(kind) if kind in ("sensor", "no_data") else "process"


def raised_on(store, asset):
    alarms = [event.alarm for event in history(store, asset=asset) if event.action == "raised"]
    return [(label(alarm.kind, alarm.past), alarm.raised_at.timestamp()) for alarm in alarms]


def raised_offline(model, run):
    return [
        (label(alarm.kind, alarm.past), run.times[alarm.rows.start])
        for alarm in replay_alarms(model.score(run))
    ]


def drained(store, entries):
    wait_for(lambda: status(store).counts.entries == entries, "the stream to be read")


def test_score_backtest_and_the_service_raise_the_same_alarms(store, worker, model):
    all_feeds = feeds()
    for name, (run, _) in all_feeds.items():
        send(store, name, run)
    drained(store, len(all_feeds))
    for name, (run, wanted) in all_feeds.items():
        offline = raised_offline(model, run)
        assert ([kind for kind, _ in offline], raised_on(store, name)) == (wanted, offline), name
    names = np.repeat(list(all_feeds), [len(run) for run, _ in all_feeds.values()]).astype(object)
    runs = [run for run, _ in all_feeds.values()]
    together = replace(
        runs[0],
        values=np.vstack([r.values for r in runs]),
        times=np.hstack([r.times for r in runs]),
        assets=names,
    )
    for trace in backtest(model, together).traces:
        np.testing.assert_array_equal(trace.conditions, model.score(all_feeds[trace.source][0]).alarms)
    rates = [
        (found.interval_s, found.period_s)
        for found in (scored(store, name, 400) for name in ("fast", "slow"))
    ]
    assert rates == [(6, 60), (600, 60)]


def test_tags_and_parts_raise_what_whole_rows_and_a_long_file_do(store, worker, model, tmp_path):
    run = fault_between(200, 300, 300)
    sparse = changes(with_deadband(run))
    sent = {
        "flushed": parts(run, [[j] for j in range(16)], 15),
        "two PLCs": parts(run, [range(8), range(8, 16)]),
        "on change": [{"time": time, tag: value} for time, tag, value in sparse],
    }
    drained(store, sum(store.append([each | {"asset": name} for each in own]) for name, own in sent.items()))
    (tmp_path / "long.csv").write_text(
        "time,tag,value\n" + "".join(f"{t:.0f},{tag},{v}\n" for t, tag, v in sparse)
    )
    from_file = model.score(tmp_path / "long.csv")
    wanted = raised_offline(model, run)
    assert [(label(a.kind, a.past), from_file.time[a.rows.start]) for a in replay_alarms(from_file)] == wanted
    for name in sent:
        assert raised_on(store, name) == wanted
        assert [(a.kind, a.fault) for a in store.alarms.open() if a.asset == name] == [
            ("fault", "cavitation")
        ]


def test_rows_that_wait_for_a_dead_source_are_judged_once_though_nothing_more_comes(store):
    run, plcs = fault_between(100, 201, 201), [range(13), range(13, 16)]
    sent = parts(run.take(np.r_[:60]), plcs) + parts(run.take(np.r_[60:201]), plcs[:1])
    *uploaded, later = (each | {"asset": "pump"} for each in sent)

    def judged_to(row):
        def shown():
            return [a for a in store.assets() if a.verdict and a.verdict["time"] == iso_time(run.times[row])]

        [asset] = wait_for(shown, f"row {row}")
        return asset.readings, [kind for kind, _ in raised_on(store, "pump") if kind != "no_data"]

    with Worker(store, WorkerOptions(no_data_after_s=1)):
        store.append(uploaded)
        count, raised = judged_to(198)  # only a later row can end the last
    assert raised == ["sensor", "process"]
    with Worker(store):
        store.append([later])
        assert judged_to(199) == (count + 1, raised)
    assert status(store).counts.readings == count + 1


def test_a_back_fill_leaves_an_acknowledged_alarm_and_its_evidence_alone_across_a_restart(store):
    run = fault_between(330, 450, 450)
    run.values[100:160, 6:8] += 2.4, 13  # a worn bearing, in the gap
    with Worker(store):
        send(store, "pump", run, np.r_[0:50, 280:400])
        scored(store, "pump", 170)
        (live,) = store.alarms.open()
        store.alarms.act(live.id, Action.ACK, "ann")
        before = history(store)
        send(store, "pump", run, slice(50, 130))
        drained(store, 2)
    with Worker(store):
        send(store, "pump", run, np.r_[130:280, 400:450])
        asset = scored(store, "pump", 220)
    assert (asset.past, asset.skipped, asset.verdict["past"]) == (230, 230, False)
    assert [event for event in history(store) if not event.alarm.past] == before
    (past,) = (alarm for alarm in store.alarms.page(AlarmFilter(all=True)).items if alarm.past)
    assert (past.state, past.message[:17]) == (AlarmState.RETURNED, "In past readings,")
    assert (np.diff(store.trail("pump").times) > 0).all()
    with pytest.raises(NotFound):
        store.alarms.evidence(past.id)


def test_names_that_match_nothing_are_shown_on_their_asset(store, worker):
    run = skid_run(None, 20)
    renamed = replace(run, sensors=("FT-101", *run.sensors[1:]))
    store.append([{"asset": "typo", "flw": 1, "spd": 2}, {"asset": "tags", "tag": "FT-101", "value": 1}])
    store.append(readings("json", run, slice(10)) + readings("json", renamed, slice(10, 20)))
    send(store, "frames", run, slice(10))
    send(store, "frames", renamed, slice(10, 20))
    for name in ("json", "frames"):
        assert (scored(store, name, 20).missing, store.asset(name).ignored) == (("flow",), ("FT-101",))
    unmatched = [scored(store, name, 0) for name in ("typo", "tags")]
    assert [(asset.verdict, asset.ignored) for asset in unmatched] == [
        (None, ("flw", "spd")),
        (None, ("FT-101",)),
    ]


def silences(arrivals, until, default_s=300):
    """The times at which an asset that is heard at `arrivals` falls silent."""
    rhythm, heard, silent, found = np.zeros(1, RHYTHM), np.zeros(1), False, []
    for now in range(0, until, 30):
        if now in arrivals:
            heard[0], silent = now, False
        follow_pauses(rhythm, heard, default_s)
        if not silent and now - heard[0] > allowed_silence(rhythm, default_s)[0]:
            silent, found = True, [*found, now]
    return found


@pytest.mark.parametrize("pause", [600, 900])
def test_a_slow_or_batched_feed_is_reported_once_and_again_when_it_dies(pause):
    first, last = silences(range(0, 18_001, pause), 36_000)
    assert first < pause
    assert 18_000 + pause < last < 18_000 + 3 * pause


def test_an_outage_does_not_lengthen_the_silence_that_is_allowed():
    assert silences({*range(0, 3001, 60), 5400}, 9000) == [3330, 5730]


def test_a_feed_that_has_become_steady_is_soon_missed_again():
    assert silences({0, 900, *range(1800, 6001, 60)}, 9000) == [330, 6330]


def test_a_last_tag_past_its_hard_limit_does_not_wait_for_its_row(store, worker):
    run = skid_run(None, 400)
    limited = somwatch.train(run, settings={"sensors": {"vibration": {"high": 7}}})
    serving(store, store.models.add("default", limited.to_bytes(), activate=True))
    tags = [
        {"asset": "pump", "time": time, sensor: value}
        for time, row in zip(run.times[:20].tolist(), run.values[:20].tolist(), strict=True)
        for sensor, value in zip(run.sensors, row, strict=True)
    ]
    store.append([*tags, {"asset": "pump", "time": float(run.times[20]), "vibration": 9}])
    [alarm] = wait_for(store.alarms.open, "the alarm")
    assert "is past a hard limit; vibration 9" in alarm.message
