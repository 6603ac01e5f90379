"""What the report on a period says of a fault that came late, or that another joined."""

from datetime import UTC, datetime

import numpy as np

from somwatch.alarms import Alarm, AlarmState, Kind
from somwatch.detection.verdicts import State
from somwatch.reports.period.counting import AssetHealth, Finding, TimeSpent
from somwatch.reports.period.facts import AssetPast
from somwatch.reports.period.phrases import finding_name


def alarm(kind, fault):
    """Raised as a drift at 97 s, and named as a taught fault at 99 s."""
    raised, named = (datetime.fromtimestamp(time, UTC) for time in (97, 99))
    return Alarm(
        id="a",
        stream="s",
        asset="pump",
        kind=kind,
        fault=fault,
        first_kind=Kind.DRIFT,
        state=AlarmState.UNACKNOWLEDGED,
        active=True,
        raised_at=raised,
        fault_at=named,
        created_at=raised,
        updated_at=named,
    )


def test_a_score_that_ends_in_a_fault_is_not_steady():
    score = np.r_[np.full(97, 0.5), 0.9, 2, 3.5]
    past = AssetPast("pump", np.arange(101.0), np.zeros((100, len(State))), score, 0, True)
    found = Finding.of(alarm(Kind.FAULT, "cavitation"), 0, 100)
    ill, spiked = (AssetHealth("pump", past, TimeSpent(), alarms) for alarms in ([found], []))
    assert (ill.course, ill.scores, spiked.course) == ("rising", (0.5, 3.5), "steady")


def test_a_fault_that_another_joined_is_named_for_what_it_was():
    joined = alarm(Kind.UNKNOWN, "unknown")
    names = [finding_name(Finding.of(joined, 0, until)) for until in (98, 100)]
    assert names == ["Drift toward a fault", "Taught fault, then an unknown one"]
