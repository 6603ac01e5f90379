"""A simulated cooling skid with seven faults, for the demo and for tests."""

from somwatch_service.demo_plant.runs import LIVE_START, Run, history, simulate
from somwatch_service.demo_plant.script import ASSETS, TICKS_PER_SECOND, fleet, fleet_history
from somwatch_service.demo_plant.skid import ADVICE, FAULTS, PERIOD_S, SENSORS, UNITS

__all__ = [
    "ADVICE",
    "ASSETS",
    "FAULTS",
    "LIVE_START",
    "PERIOD_S",
    "SENSORS",
    "TICKS_PER_SECOND",
    "UNITS",
    "Run",
    "fleet",
    "fleet_history",
    "history",
    "simulate",
]
