"""The alarms that a worker would raise on one asset's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from somwatch.alarms.alarm import Alarm, AlarmEvent, AlarmState, Kind
from somwatch.alarms.conditions import conditions
from somwatch.alarms.observation import Observation, observe
from somwatch.detection.verdicts import SKIPPED_REASONS, Verdicts

_ANY_TIME = datetime.fromtimestamp(0, UTC)  # which alarms are raised depends on the order of readings alone


@dataclass(frozen=True)
class AlarmSpan:
    """One alarm, from the row that raised it to the last in which it was active, with its first kind."""

    kind: Kind
    rows: slice
    past: bool = False


def replay_alarms(verdicts: Verdicts) -> list[AlarmSpan]:
    """Every alarm in the order raised, by the state machine that the service runs, with no operator."""
    spans: dict[str, AlarmSpan] = {}
    for row, event in replay_events(verdicts):
        alarm = event.alarm
        if event.action == "raised":
            spans[alarm.id] = AlarmSpan(alarm.kind, slice(row, len(verdicts)), alarm.past)
        elif event.action == "returned":
            spans[alarm.id] = replace(spans[alarm.id], rows=slice(spans[alarm.id].rows.start, row))
    return list(spans.values())


def replay_events(verdicts: Verdicts) -> Iterator[tuple[int, AlarmEvent]]:
    """Each change with its row, worked out only as far as it is read."""
    board: dict[str, Alarm] = {}
    for row in _changes(verdicts):
        seen = Observation(
            "", "", row, _ANY_TIME, conditions(verdicts, row, "", "", {}, {}), past=bool(verdicts.past[row])
        )
        for event in observe(list(board.values()), seen, _ANY_TIME):
            board[event.alarm.id] = event.alarm
            if event.alarm.state is AlarmState.NORMAL:
                del board[event.alarm.id]
            yield row, event


def _changes(verdicts: Verdicts) -> list[int]:
    """The rows whose conditions may differ from the row's before. Observing any other changes nothing."""
    rows = np.flatnonzero(~np.isin(verdicts.reason, SKIPPED_REASONS))
    changed = np.arange(len(rows)) == 0
    for column in (verdicts.standing, verdicts.past_alarm, verdicts.past.view(np.int8)):
        changed[1:] |= np.diff(column[rows]) != 0
    return list(rows[changed].tolist())
