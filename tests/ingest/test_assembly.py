"""Tags and parts of rows, however they are flushed, give the rows that the plant had."""

import json

import msgspec
import numpy as np
import pytest

from somwatch_service import demo_plant
from somwatch_service.ingest.assembly import InputLayout
from somwatch_service.ingest.intake import Intake
from somwatch_service.ingest.readings import Sensors
from tests.feeds import changes, parts, skid_run, with_deadband
from tests.ingest.test_decoding import Directory, entries_of, frame, read

RUN = skid_run(None, 150)
TAGS, HALVES = [[j] for j in range(16)], [range(8), range(8, 16)]
FORMS = {
    "fields": dict,
    "json": lambda reading: {"data": json.dumps(reading)},
    "frames": lambda reading: frame("default", list(reading)[1:], list(reading.values())),
}


def assembled(messages, batch=50, live=False):
    """The rows' times and values. What is remembered is stored and read back after every batch.

    Messages arrive all at once, or if `live`, none before its own time.
    """
    directory, rows = Directory(), []
    directory.layouts = [InputLayout(Sensors(demo_plant.SENSORS, frozenset()), 60.0, 600.0, patience_s=150.0)]
    entries = entries_of(*messages)
    if live:
        arrivals = np.maximum.accumulate([message["time"] for message in messages])
        entries = [(b"%d-%d" % (1000 * arrivals[k], k), fields) for k, (_, fields) in enumerate(entries)]
    for start in range(0, len(messages), batch):
        found, rejected = read(entries[start : start + batch], directory)
        assert rejected == []
        rows += found
        stored = msgspec.msgpack.encode(directory.intakes)
        directory.intakes = msgspec.msgpack.decode(stored, type=dict[str, Intake])
    return np.array([time for _, time, _ in rows]), np.array([values for *_, values in rows], float)


def assert_rows(found, run, rows=slice(None)):
    np.testing.assert_array_equal(found[0], run.times[rows])
    np.testing.assert_array_equal(found[1], run.values[rows])


def test_tags_flushed_one_after_another_give_whole_rows():
    assert_rows(assembled(parts(RUN, TAGS, 15)), RUN)


@pytest.mark.parametrize("flush_rows", [1, 15])
def test_rows_do_not_wait_for_a_tag_that_has_never_come(flush_rows):
    _, values = assembled(parts(RUN, TAGS[:-1], flush_rows))
    np.testing.assert_array_equal(values, np.c_[RUN.values[:, :-1], np.full(len(RUN), np.nan)])


@pytest.mark.parametrize("flush_rows", [1, 15])
def test_a_tag_that_begins_later_joins_the_rows(flush_rows):
    early, later = RUN.take(np.r_[:60]), RUN.take(np.r_[60:150])
    times, values = assembled(parts(early, TAGS[:-1], flush_rows) + parts(later, TAGS, flush_rows))
    np.testing.assert_array_equal(times, RUN.times)
    np.testing.assert_array_equal(values[60 + flush_rows :], RUN.values[60 + flush_rows :])


@pytest.mark.parametrize("dead", [0, 15])
def test_rows_stop_waiting_for_a_tag_that_is_no_longer_flushed_and_take_it_back(dead):
    early, without, again = (RUN.take(np.r_[rows]) for rows in (np.s_[:30], np.s_[30:105], np.s_[105:150]))
    sent = parts(early, TAGS, 15) + parts(without, [tag for tag in TAGS if tag != [dead]], 15)
    np.testing.assert_array_equal(
        np.delete(assembled(sent)[1], dead, 1), np.delete(RUN.values[:105], dead, 1)
    )
    times, values = assembled(sent + parts(again, TAGS, 15))
    assert_rows((times[120:], values[120:]), RUN, slice(120, None))


def test_flushed_tags_are_all_awaited_after_an_outage():
    rows = np.r_[:45, 120:150]
    assert_rows(assembled(parts(RUN.take(rows), TAGS, 15)), RUN, rows)


def test_one_fast_tag_among_slow_ones_is_not_kept_waiting():
    sent = [reading for k, reading in enumerate(parts(RUN, TAGS)) if k % 16 == 0 or k // 16 % 8 == 0]
    np.testing.assert_array_equal(assembled(sent)[0], RUN.times[:-1])


@pytest.mark.parametrize("flush_rows", [1, 15])
def test_an_outage_made_up_for_tag_by_tag_gives_whole_rows(flush_rows):
    usual, long = RUN.take(np.r_[:45]), RUN.take(np.r_[45:150])
    assert_rows(assembled(parts(usual, TAGS, flush_rows) + parts(long, TAGS, 105)), RUN)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("groups", [HALVES, [range(13), range(13, 16)]], ids=["halves", "uneven"])
@pytest.mark.parametrize(("flush_rows", "offset"), [(1, 0), (1, 10), (15, 0)])
def test_two_sources_with_some_of_the_sensors_each_give_whole_rows(form, groups, flush_rows, offset):
    sent = parts(RUN, groups, flush_rows, [0, offset])
    times, values = assembled([FORMS[form](reading) for reading in sent], batch=7)
    later = len(RUN) - flush_rows  # the first source is taken at its word until the second is heard
    assert_rows((times[-later:] - offset, values[-later:]), RUN, slice(flush_rows, None))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("groups", [HALVES, [range(13), range(13, 16)]], ids=["halves", "uneven"])
def test_an_outage_made_up_for_by_one_source_after_another_gives_whole_rows(form, groups):
    sent = parts(RUN.take(np.r_[:45]), groups) + parts(RUN.take(np.r_[45:150]), groups, 105)
    times, values = assembled([FORMS[form](reading) for reading in sent])
    assert_rows((times[-149:], values[-149:]), RUN, slice(1, None))


@pytest.mark.parametrize("groups", [HALVES, TAGS], ids=["halves", "tags"])
def test_rows_go_on_before_the_asset_is_silent_when_all_sources_but_one_stop(groups):
    sent = parts(RUN.take(np.r_[:45]), groups) + parts(RUN.take(np.r_[45:49]), groups[:1])
    assert assembled(sent, live=True)[0][-1] == RUN.times[47]
    times, values = assembled(sent + parts(RUN.take(np.r_[49:70]), groups[:1]), live=True)
    assert times[-1] >= RUN.times[68]
    assert np.flatnonzero(np.isfinite(values[-1])).tolist() == list(groups[0])


def test_a_source_that_always_lacks_sensors_is_not_kept_waiting():
    assert len(assembled(parts(RUN, HALVES[:1]))[0]) == len(RUN)


def test_tags_sent_on_change_hold_for_as_long_as_they_are_not_sent():
    run = with_deadband(skid_run(None, 600))
    times, values = assembled([{"time": time, tag: value} for time, tag, value in changes(run)])
    assert np.diff(np.flatnonzero(np.diff(run.values[30:, 1]))).max() > 10  # past the age of a polled tag
    assert_rows((times[30:], values[30:]), run, slice(30, -1))


def test_a_polled_tag_that_stops_is_missing_even_beside_slow_ones():
    sent = [
        reading
        for k, reading in enumerate(parts(RUN, TAGS))
        if not (k % 16 == 0 and k // 16 > 100) and not (k % 16 > 12 and k // 16 % 5)
    ]
    assert np.flatnonzero(np.isnan(assembled(sent)[1][-1])).tolist() == [0]


@pytest.mark.parametrize("flush_rows", [1, 100])
def test_a_back_fill_of_tags_among_live_ones_gives_the_rows_of_both(flush_rows):
    before, late, live = (
        RUN.take(np.r_[rows]) for rows in (np.r_[0:10, 110:125], np.s_[10:110], np.s_[125:150])
    )
    late, live, sent = parts(late, TAGS, flush_rows), parts(live, TAGS), parts(before, TAGS)
    for k in range(25):
        sent += late[64 * k : 64 * (k + 1)] + live[16 * k : 16 * (k + 1)]
    times, values = assembled(sent)
    order = np.argsort(times)
    assert_rows((times[order], values[order]), RUN)


def test_tags_go_on_after_the_clock_is_set_back():
    sent = parts(RUN, TAGS)
    times, values = assembled(sent[:320] + [each | {"time": each["time"] - 86_400} for each in sent[320:]])
    assert_rows((np.r_[times[:20], times[20:] + 86_400], values), RUN)


def test_an_open_row_of_the_first_release_is_completed():
    stored = {
        "latest": {"flow": [1, 10], "speed": [3, 0], "temp °C": [0, 0]},
        "fresh": ["flow"],
        "opened": 10,
    }
    directory = Directory()
    directory.admit(["default"], ())
    directory.intakes["default"] = msgspec.convert(stored, Intake)
    rows, _ = read(entries_of({"time": 11, "temp °C": 2}, {"time": 20, "flow": 4}), directory)
    assert rows == [("default", 11, [1, 2, 3])]
