"""A seeded plant that is hard in the ways that real ones are. It has four parts.

The station has curved relations, operating modes, seasons and near-collinear sensors. The process is
wide, slow and under feedback control, with faults that look alike and faults that are faint. The engines
are sisters that differ when new, and wear out. The rig has minutes of history, and is still warming up.
"""

import numpy as np
from scipy.signal import lfilter

from somwatch.recordings import Recording

START = 1.7e9


def record(values, period, labels=None, asset=None, sensors=None):
    rows = len(values)
    return Recording(
        sensors or tuple(f"x{j}" for j in range(values.shape[1])),
        values,
        START + period * np.arange(rows),
        None if labels is None else np.broadcast_to(np.array(labels, dtype=object), rows).copy(),
        None if asset is None else np.full(rows, asset, dtype=object),
    )


def wandering(random, rows, memory, columns=None):
    """Noise of unit deviation that stays alike for about `memory` rows."""
    keep = np.exp(-1 / memory)
    shocks = random.normal(size=rows if columns is None else (rows, columns))
    shocks[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], shocks, axis=0)


def lagging(values, memory):
    keep = np.exp(-1 / memory)
    return values[0] + lfilter([1 - keep], [1, -keep], values - values[0], axis=0)


# The station: a compressor, logged hourly

HOUR = 3600.0
YEAR = 8760
STATION = (
    "ambient_temp", "speed", "flow", "pressure", "power", "fan", "oil_temp",
    "winding_a", "winding_b", "winding_c", "vibration", "recycle",
)  # fmt: skip


def station(rows, seed, first_hour=0, recycling=None):
    """Hour 0 is midwinter. `recycling` fixes the recycle valve, which is otherwise either shut or open."""
    random, hours = np.random.default_rng(seed), first_hour + np.arange(rows)

    def noise(deviation):
        return deviation * random.standard_t(6, rows)

    ambient = 12 - 10 * np.cos(2 * np.pi * hours / YEAR) - 3 * np.cos(2 * np.pi * hours / 24)
    ambient += 3 * wandering(random, rows, 60)
    shifts = np.cumsum(random.random(rows) < 1 / 30)
    load = random.choice([0.45, 0.7, 0.95], shifts[-1] + 1)[shifts] + 0.05 * wandering(random, rows, 6)
    recycle = (random.random(shifts[-1] + 1) < 0.3)[shifts] if recycling is None else np.full(rows, recycling)
    density = 285 / (273 + ambient)
    power = 900 * load**3 * density * (1 + 0.1 * recycle) + 60
    winding = ambient + lagging(30 + power / 14, 1.5) + 0.8 * wandering(random, rows, 10)
    columns = [
        ambient + noise(0.1),
        3000 * load + noise(4),
        50 * np.sqrt(load) * density * (1 - 0.25 * recycle) + noise(0.25),
        1 + 6 * load**2 * density - 0.8 * recycle * load + noise(0.03),
        power * (1 + noise(0.006)) + 2 * wandering(random, rows, 400),
        100 / (1 + np.exp(-(winding - 70) / 8)) + noise(0.8),
        38 + 0.3 * ambient + lagging(14 * load, 2) + 0.4 * wandering(random, rows, 150) + noise(0.15),
        *(winding + bias + noise(0.05) for bias in (0, 0.7, -0.4)),
        np.round((1 + 1.5 * np.exp(-(((load - 0.7) / 0.1) ** 2))) * (1 + noise(0.06)), 2),
        5 + 55 * recycle + noise(0.4),
    ]
    return np.column_stack(columns)


def at_station(values, labels=None):
    return record(values, HOUR, labels, sensors=STATION)


# The process: 32 sensors, logged every three minutes. The last eight are valves that hold the first eight.

MINUTES_3 = 180.0
SENSORS, LOOPS, DRIVERS = 32, 8, 10
_design = np.random.default_rng(2026)
_MEMORIES = np.geomspace(1.5, 90, DRIVERS)
_MIXING = _design.normal(size=(DRIVERS, SENSORS)) * (_design.random((DRIVERS, SENSORS)) < 0.3)
_NOISE = _design.uniform(0.25, 1.0, SENSORS)
_ANALYSERS = {20: 2, 21: 2, 22: 5, 23: 5}  # rows for which each holds its value


def _direction(count):
    direction = np.zeros(SENSORS)
    moved = _design.choice(SENSORS - LOOPS, count, replace=False)
    direction[moved] = _design.choice([-1, 1], count) * _design.uniform(0.5, 1.5, count)
    return direction


_FEED, _COOLING, _FOULING, _LEAK, _CATALYST, _STEAM, _PURGE, _STRANGE = map(
    _direction, (6, 2, 8, 3, 5, 4, 3, 4)
)
_FAINT = _direction(20) * _NOISE
# By name: how it moves, in which direction, and how much.
FAULTS = {
    "feed_step": ("step", _FEED, 8),
    "feed_swings": ("swing", _FEED, 5),
    "cooling_step": ("step", _COOLING, 6),
    "cooling_swings": ("swing", _COOLING, 5),
    "cooling_sticks": ("cycle", _COOLING, 5),
    "fouling": ("step", _FOULING, 7),
    "fouling_and_leak": ("step", _FOULING + 0.8 * _LEAK, 6),
    "leak": ("step", _LEAK, 9),
    "catalyst": ("slow", _CATALYST, 6),
    "steam_step": ("step", _STEAM, 14),
    "steam_swings": ("swing", _STEAM, 4),
    "purge_noise": ("noise", _PURGE, 5),
    "faint": ("step", _FAINT, 0.75),
}
STRANGERS = {"strange_step": ("step", _STRANGE, 6), "strange_swings": ("swing", _STRANGE + 0.5 * _FEED, 4)}


def process(rows, seed, fault=None, severity=1.0):
    """`severity` is a number, or one for each row."""
    random = np.random.default_rng(seed)
    drivers = np.column_stack([wandering(random, rows + 100, memory) for memory in _MEMORIES])
    free = drivers @ _MIXING + 0.2 * _NOISE * wandering(random, rows + 100, 300, SENSORS)
    if fault:
        kind, direction, size = (FAULTS | STRANGERS)[fault]
        course = {
            "step": np.ones(rows),
            "swing": wandering(random, rows, 6),
            "slow": wandering(random, rows, 50) + 0.5,
            "noise": random.normal(size=rows),
            "cycle": np.sign(np.sin(np.arange(rows) * 1.3 + random.random())),
        }[kind]
        push = np.outer(np.r_[np.zeros(100), size * course * severity], direction)
        # The first sensors answer at once, and those downstream later.
        free[:, :14] += push[:, :14]
        free[:, 14:] += lagging(push[:, 14:], 5)
    taken = lagging(free[:, :LOOPS], 8)
    free[:, :LOOPS] -= taken
    free[:, -LOOPS:] -= taken
    values = (free + _NOISE * random.standard_t(10, free.shape))[100:]
    for sensor, hold in _ANALYSERS.items():
        values[:, sensor] = values[np.arange(rows) // hold * hold, sensor]
    return 100 + values


def in_process(values, labels=None, asset=None):
    return record(values, MINUTES_3, labels, asset)


def calibration(sister):
    """Offsets of about two deviations."""
    spread = np.sqrt((_MIXING**2).sum(axis=0) + _NOISE**2)
    return 2 * spread * np.random.default_rng([sister, 1]).normal(size=SENSORS)


# The rig: a pump on a test bench, logged every second

RIG = ("flow", "pressure", "current", "voltage", "vibration", "motor_temp", "water_temp", "tank_level")


def rig(rows, seed, throttled_from=None):
    random, seconds = np.random.default_rng([seed, 4]), np.arange(rows)
    throttled = seconds >= (throttled_from or rows)
    stored = np.arange(0, rows + 60, 60)  # a historian draws straight lines between these
    columns = [
        np.round(2 * (32 - 4 * throttled + 0.4 * random.normal(size=rows))) / 2,
        0.33 * np.round(0.2 + 0.8 * random.normal(size=rows)),
        1 + 0.25 * random.normal(size=rows) + 0.05 * wandering(random, rows, 300),
        230 + 10 * random.normal(size=rows),
        0.2 + 0.002 * random.standard_t(4, rows) + 0.0015 * wandering(random, rows, 200),
        70 + np.cumsum(random.normal(0, 0.03, rows)) + 0.1 * random.normal(size=rows),
        25 + 1.5 * (1 - np.exp(-seconds / random.uniform(300, 2000))) + 0.01 * random.normal(size=rows),
        np.interp(seconds, stored, 60 + np.cumsum(random.normal(0, 0.2, len(stored)))),
    ]
    return record(np.column_stack(columns), 1.0, sensors=RIG)


# The engines: one reading a flight, until they are worn out

_WEAR = _design.choice([-1, 1], 12) * _design.uniform(1.5, 4.5, 12)
_BUILD = _design.normal(size=12)
WORN_FLIGHTS = 10  # labelled at the end of a life


def engine(seed, causes=1, sound=0):
    """The first flights are labelled normal, and the last worn. A second cause moves some sensors back.

    It flies `sound` flights before it begins to wear.
    """
    random = np.random.default_rng([seed, 2])
    start = random.uniform(0, 0.35)
    flights = int(260 * (1 - start) * np.exp(random.normal(0, 0.15)))
    bend = random.normal(3.5, 0.5)
    wear = start + (1 - start) * np.expm1(bend * np.arange(flights) / flights) / np.expm1(bend)
    wear, flights = np.r_[np.full(sound, start), wear], sound + flights
    values = np.outer(wear, _WEAR) + np.outer(0.4 * random.normal() * (1 + 2 * wear), _BUILD)
    values[:, :4] -= seed % causes * 3 * np.outer(wear - start, _WEAR[:4])
    labels = ["normal"] * 30 + [""] * (flights - 30 - WORN_FLIGHTS) + ["worn"] * WORN_FLIGHTS
    return record(500 + values + 0.7 * random.normal(size=values.shape), HOUR, labels, f"engine {seed}")


def ageless_engine(seed, flights):
    random = np.random.default_rng([seed, 3])
    values = random.uniform(0, 0.35) * _WEAR + 0.4 * random.normal() * _BUILD
    return record(500 + values + 0.7 * random.normal(size=(flights, 12)), HOUR, None, f"ageless {seed}")
