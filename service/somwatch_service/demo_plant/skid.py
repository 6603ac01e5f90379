"""The physics of one cooling skid: tank, pump, filter and heat exchanger, under three control loops.

The pump's speed holds the flow that the process asks for, the coolant valve holds the outlet temperature,
and make-up water holds the tank's level. So a fault often shows in what a loop has to do, not in the
value that it holds.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

PERIOD_S = 60.0

# Name, unit, and the deviation of the instrument's noise in that unit.
_INSTRUMENTS = (
    ("flow", "m³/h", 0.45),
    ("pump_speed", "rpm", 3.0),
    ("suction_pressure", "bar", 0.014),
    ("discharge_pressure", "bar", 0.022),
    ("filter_dp", "bar", 0.009),
    ("motor_current", "A", 0.2),
    ("vibration", "mm/s", 0.07),
    ("bearing_temp", "°C", 0.2),
    ("winding_temp", "°C", 0.3),
    ("inlet_temp", "°C", 0.1),
    ("outlet_temp", "°C", 0.08),
    ("coolant_valve", "%", 0.2),
    ("coolant_flow", "m³/h", 0.6),
    ("coolant_temp", "°C", 0.08),
    ("tank_level", "%", 0.2),
    ("makeup_flow", "m³/h", 0.03),
)
UNITS = {name: unit for name, unit, _ in _INSTRUMENTS}
SENSORS = tuple(UNITS)
_NOISE = np.array([noise for _, _, noise in _INSTRUMENTS])

ADVICE = {
    "cavitation": "Check the suction strainer and that the suction valve is fully open.",
    "bearing_wear": "Check the pump bearing's lubrication and take a vibration spectrum.",
    "filter_clogging": "Change over to the standby filter and replace the element.",
    "exchanger_fouling": "Back-flush the heat exchanger and check the coolant's dosing.",
    "impeller_wear": "Compare head with the pump curve; inspect the impeller and wear rings.",
    "seal_leak": "Look for water at the mechanical seal and the drip tray.",
    "motor_overheating": "Clear the motor's fan cowl and cooling fins.",
}
FAULTS = tuple(ADVICE)

_RATED_FLOW = 120.0  # m³/h
_RATED_SPEED = 2950.0  # rpm
_OUTLET_SETPOINT = 38.0  # °C
_LEVEL_SETPOINT = 65.0  # %
_LOAD_HOLD_ROWS = 90  # mean time between changes of demand
_SETTLE_ROWS = 120

_CALIBRATION = 3.0  # the deviation of an instrument's zero error, in deviations of its noise


def calibration(skids: int) -> NDArray[np.float64]:
    """The (skids, sensors) offsets by which each skid's instruments read wrong. No two skids' are alike."""
    return np.round(np.random.default_rng(0).normal(0, _CALIBRATION * _NOISE, (skids, len(SENSORS))), 3)


class Skid:
    """One skid, already warmed up. Each call of `run` carries on where the last one ended."""

    def __init__(self, seed: int | Sequence[int] = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._target = self._demand = self._random.uniform(0.75, 1.0)  # of rated flow
        self._weather, self._heat = self._random.standard_normal(2).tolist()  # slow disturbances
        self._speed = 0.85  # of rated speed
        self._valve = 0.45  # of full travel
        self._bearing, self._winding, self._outlet = 55.0, 70.0, _OUTLET_SETPOINT
        self._level = _LEVEL_SETPOINT
        self.run(None, np.zeros(_SETTLE_ROWS))

    def run(self, fault: str | None, severity: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give (rows, sensors) readings for (rows,) severities: 0 is healthy, 1 the developed fault."""
        shocks = self._random.standard_normal((len(severity), 5)).tolist()
        chances = self._random.random((len(severity), 2)).tolist()
        wear = np.outer(severity, [name == fault for name in FAULTS]).tolist()
        true = np.array([self._step(*row) for row in zip(wear, shocks, chances, strict=True)])
        true = true.reshape(len(severity), len(SENSORS))
        measured: NDArray[np.float64] = true + _NOISE * self._random.standard_normal(true.shape)
        return measured.round(3)

    def _step(self, wear: list[float], shocks: list[float], chances: list[float]) -> tuple[float, ...]:
        """Advance one minute, and give the true value of every sensor."""
        cavitation, bearing, clogging, fouling, erosion, leak, overheating = wear
        weather_shock, heat_shock, pipe_shock, bubble_shock, loss_shock = shocks

        if chances[0] < 1 / _LOAD_HOLD_ROWS:
            self._target = 0.75 + 0.25 * chances[1]
        self._demand += 0.08 * (self._target - self._demand)
        self._weather += -0.005 * self._weather + 0.1 * weather_shock
        self._heat += -0.02 * self._heat + 0.2 * heat_shock
        ambient = 22.0 + 2.0 * self._weather

        # Water settles within a second, so the flow is where the pump's curve meets the system's.
        # Every loss is in bar at rated flow, and grows with the square of the flow.
        strainer = 0.25 + 0.65 * cavitation
        element = 0.35 + 0.55 * clogging
        pipework = 2.6 * (1 + 0.006 * pipe_shock)
        shutoff = 6.4 * self._speed**2 * (1 - 0.12 * erosion - cavitation * (0.03 + 0.008 * bubble_shock))
        flow = math.sqrt(max(shutoff - 0.6, 0.0) / (1.3 + strainer + element + pipework))
        suction = 1.15 + 0.01 * self._level - strainer * flow**2
        head = shutoff - 1.3 * flow**2
        speed = self._speed
        current = 9.0 + 34.0 * speed**2 * (0.35 * speed + 0.65 * flow) + 0.8 * bearing
        self._speed = min(speed + 0.5 * (self._demand - flow), 1.1)

        vibration = 0.9 + 1.5 * speed**2 + 2.4 * bearing + 0.3 * erosion
        vibration += cavitation * (0.9 + 0.15 * bubble_shock)
        self._bearing += 0.15 * (ambient + 14.0 + 22.0 * speed + 13.0 * bearing - self._bearing)
        self._winding += 0.12 * (ambient + 22.0 + 0.028 * current**2 + 20.0 * overheating - self._winding)

        inlet = 52.0 + 0.8 * self._heat
        coolant_temp = 18.0 + 1.0 * self._weather
        valve = self._valve
        transfer = 1.05 * (1 - 0.22 * fouling) * valve**0.7 / max(flow, 0.05) ** 0.7
        cooled = inlet - (inlet - coolant_temp) * (1 - math.exp(-0.85 * transfer))
        self._outlet += 0.5 * (cooled - self._outlet)
        self._valve = min(max(valve + 0.015 * (self._outlet - _OUTLET_SETPOINT), 0.05), 1.0)

        makeup = max(0.8 + 0.3 * (_LEVEL_SETPOINT - self._level), 0.0)
        self._level += 0.5 * (makeup - 0.8 - 0.04 * loss_shock - 0.25 * leak * (suction + head))

        return (
            _RATED_FLOW * flow,
            _RATED_SPEED * speed,
            suction,
            suction + head,
            element * flow**2,
            current,
            vibration,
            self._bearing,
            self._winding,
            inlet,
            self._outlet,
            100.0 * valve,
            160.0 * valve,
            coolant_temp,
            self._level,
            makeup,
        )
