from dataclasses import replace

import numpy as np
import pytest

from somwatch import InputError
from somwatch.recordings import Event, ReadOptions, Recording, apply_events, label_recordings, read_events
from tests.recordings.checks import at, noted

TEN = Recording(("a",), np.ones((10, 1)), np.arange(10.0), name="pump.csv.gz")


def picture(recording):
    """A letter a row: the label's first, or a dot where there is none."""
    return "".join(label[:1] or "." for label in recording.labels)


@pytest.mark.parametrize(
    ("events", "margin", "expected"),
    [
        ([Event(4, 6, "leak")], None, "nnn.lll.nn"),
        ([Event(4, 6, "leak")], 0, "nnnnlllnnn"),
        ([Event(4, 4, "leak"), Event(6, 6, "wear")], 2, "nn..l.w..n"),
        ([Event(4, 6, "leak"), Event(7, 9, "normal")], 2, "nn..lllnnn"),
        ([Event(2, 6, "leak"), Event(5, 7, "wear")], 0, "nnlllwwwnn"),
        ([Event(4, 6, "leak"), Event(0, 4, "exclude")], 0, ".....llnnn"),
        ([Event(4, 4, "leak", "pump"), Event(6, 6, "wear", "fan")], 0, "nnnnlnnnnn"),
    ],
)
def test_rows_are_labelled_by_the_events(events, margin, expected):
    assert picture(apply_events(TEN, events, margin)) == expected


def test_excluded_rows_lose_their_values_in_a_copy():
    labelled = apply_events(TEN, [Event(0, 1, "exclude")])
    assert np.isnan(labelled.values[:, 0]).tolist() == [True] * 2 + [False] * 8
    assert not np.isnan(TEN.values).any()
    assert noted(labelled, "2 rows excluded")


def test_events_keep_to_their_asset_and_leave_other_labels():
    fleet = replace(
        TEN, assets=np.array(["p", "q"] * 5, object), labels=np.array(["x"] + ["normal"] * 9, object)
    )
    assert picture(apply_events(fleet, [Event(2, 5, "leak", "q")], 0)) == "xnnlnlnnnn"


def test_one_named_asset_means_the_only_machine_and_unused_events_are_named():
    (labelled,) = label_recordings(
        [TEN], [Event(4, 4, "leak", "P-101", "Look"), Event(50, 60, "wear")], None, 0
    )
    assert (picture(labelled), labelled.advice) == ("nnnnlnnnnn", {"leak": "Look"})
    assert noted(labelled, "No readings fall in 1 event: 'wear'")


def test_events_need_times():
    with pytest.raises(InputError, match="need a column of times"):
        apply_events(replace(TEN, times=None), [])


def test_a_file_of_work_orders(write):
    path = write(
        "Work orders\n\nNo;Fault;From;To;Machine;Advice\n"
        "71;leak;02/01/2025 06:00;13/01/2025 09:00;Süd;Check the seal, then the tray\n"
        ";;;;;\n"
        "72;Exclude;03/01/2025;04/01/2025;;\n"
    )
    leak, outage = read_events(path, ReadOptions(timezone="Europe/Berlin"))
    assert leak == Event(
        at("2025-01-02 05:00"), at("2025-01-13 08:00"), "leak", "Süd", "Check the seal, then the tray"
    )
    assert (outage.label, outage.start) == ("exclude", at("2025-01-02 23:00"))
    assert outage.end == pytest.approx(at("2025-01-04 23:00"), abs=0.01)


def test_dates_that_a_spreadsheet_turned_into_numbers(write):
    (event,) = read_events(write("start,end,label\n45729.25,45729.5,leak\n"))
    assert (event.start, event.end) == (at("2025-03-13 06:00"), at("2025-03-13 12:00"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2025-01-02 06:00,soon,leak", "line 2, column 'end': 'soon' is not a time"),
        ("2025-01-02 06:00,2025-01-02 05:00,leak", "line 2: the event ends before it starts"),
        ("2025-01-02 06:00,2025-01-02 07:00,", "line 2, column 'label': it is empty"),
        ("01/02/2025 23:00,02/02/2025 01:00,leak\n01/03/2025 06:00,01/03/2025 07:00,leak", "--day-first"),
    ],
)
def test_a_wrong_event_is_refused_with_its_place(write, row, message):
    with pytest.raises(InputError, match=message):
        read_events(write(f"start,end,label\n{row}\n"))
