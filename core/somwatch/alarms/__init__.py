"""Verdicts to alarms, and the ISA-18.2 life cycle as a pure state machine."""

from typing import TYPE_CHECKING

from somwatch.alarms.actions import ActionRefused, act, allowed, expire, retire
from somwatch.alarms.alarm import Action, Alarm, AlarmCondition, AlarmEvent, AlarmState, Blame, Kind, Outcome
from somwatch.alarms.performance import Flood, Frequent, Performance, measure_performance
from somwatch.lazy import on_first_use

if TYPE_CHECKING:
    from somwatch.alarms.observation import Observation, observe

__all__ = [
    "Action",
    "ActionRefused",
    "Alarm",
    "AlarmCondition",
    "AlarmEvent",
    "AlarmState",
    "Blame",
    "Flood",
    "Frequent",
    "Kind",
    "Observation",
    "Outcome",
    "Performance",
    "act",
    "allowed",
    "expire",
    "measure_performance",
    "observe",
    "retire",
]

# Imported on first use: the command line needs the names of states without numpy.
__getattr__ = on_first_use(__name__, {"Observation": "observation", "observe": "observation"})
