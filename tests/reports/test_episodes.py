"""The rules of credit, on timelines. Labels: `.` healthy, `F` fault, `_` unlabelled. `!` is an alarm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from somwatch.reports.episodes import match, spans


def judge(labels, alarms):
    labels = np.array(list(labels))
    return match(spans(labels == "F"), labels == ".", spans(np.array(list(alarms)) == "!"))


@pytest.mark.parametrize(
    ("timeline", "caught_at", "false_from"),
    [
        pytest.param(("......FFF...", "       !!!! "), [7], [], id="late, and lingering"),
        pytest.param(("......FFF...", "    !!!!    "), [4], [], id="early"),
        pytest.param(("..____FFF...", "  !!!!!!    "), [2], [], id="early, in the lead-in"),
        pytest.param(("......FFF...", "            "), [None], [], id="missed"),
        pytest.param(("......FFF...", "    !!   !  "), [None], [4, 9], id="just before and just after"),
        pytest.param(("....__FF__..", "    !   !   "), [None], [], id="in the margins"),
        pytest.param(("......FFFF..", "      ! !!! "), [6], [], id="twice in one event"),
        pytest.param(("......FFF...", "!!!!!!!!!!!!"), [None], [0], id="always on"),
        pytest.param(("......FFF...", "!!!!!!! !   "), [8], [0], id="on for long, then raised anew"),
        pytest.param(("..FF....FF..", "   !!!!!!!  "), [3, None], [], id="lingering into the next event"),
        pytest.param(("..FF__FF....", "   !!!!!    "), [3, 4], [], id="two events with no healthy time"),
        pytest.param(("FFF...", "!!    "), [0], [], id="from the first row"),
        pytest.param(("__....", " !!  !"), [], [1, 5], id="no events"),
    ],
)
def test_timeline(timeline, caught_at, false_from):
    matching = judge(*timeline)
    assert matching.caught_at == caught_at
    assert [alarm.start for alarm in matching.false_alarms] == false_from


def test_an_event_under_a_standing_false_alarm_is_told_from_a_silent_miss():
    assert judge("....FF....FF", "!!!!!!      ").masked == [True, False]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(".F_"), st.sampled_from("! ")), min_size=1, max_size=30))
def test_no_alarm_is_both_a_catch_and_false(rows):
    labels, alarms = ("".join(column) for column in zip(*rows, strict=True))
    matching = judge(labels, alarms)
    for row in matching.caught_at:
        if row is not None:
            assert alarms[row] == "!"
            assert not any(alarm.start == row for alarm in matching.false_alarms)
    assert all("." in labels[alarm] for alarm in matching.false_alarms)
