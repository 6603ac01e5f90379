"""Verdicts to alarms, and the ISA-18.2 life cycle as a pure state machine."""

from somwatch.alarms.actions import ActionRefused, act, allowed, expire, retire
from somwatch.alarms.alarm import Action, Alarm, AlarmCondition, AlarmEvent, AlarmState, Blame, Kind, Outcome
from somwatch.alarms.observation import Observation, observe
from somwatch.alarms.performance import Flood, Frequent, Performance, measure_performance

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
