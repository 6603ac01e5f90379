"""Feeding the demo plant to a store, and what the offline detector says should come of it."""

from datetime import UTC, datetime
from functools import cache

import numpy as np

from somwatch.alarms import AlarmState, Observation, observe
from somwatch.alarms.conditions import conditions
from somwatch_service import demo_plant
from somwatch_service.publisher import Publisher
from somwatch_service.store import DEFAULT_STREAM, Unavailable
from tests.servers import wait_for

ONSET = 150


@cache
def run_of(fault, rows=400, seed=1):
    """A recording with a sudden fault from row ONSET, or with none."""
    return demo_plant.simulate(fault, rows=rows, onset=ONSET, ramp=0, seed=seed).recording


def send(store, asset, recording, rows=slice(None), stream=None):
    Publisher(store, stream).send(asset, recording.sensors, recording.values[rows], recording.times[rows])


def readings(asset, recording, rows=slice(None)):
    return [
        {"asset": asset, "time": time, **dict(zip(recording.sensors, values, strict=True))}
        for time, values in zip(recording.times[rows].tolist(), recording.values[rows].tolist(), strict=True)
    ]


def scored(store, asset, count):
    """Wait until an asset shows this many readings."""

    def shown():
        return next(
            (found for found in store.assets() if (found.asset, found.readings) == (asset, count)), None
        )

    return wait_for(shown, f"{count} readings of {asset}", ignore=(Unavailable,))


def status(store):
    return store.health().streams[0]


def history(store, **filters):
    """Every event, oldest first."""
    return store.events.page(limit=1000, **filters).items[::-1]


def story(events):
    return [(event.action, event.alarm.id, event.alarm.kind, event.alarm.fault) for event in events]


def offline_story(model, asset, recording, stream=DEFAULT_STREAM):
    """The events that observing every row, one by one, gives."""
    verdicts, alarms, events = model.score(recording), {}, []
    for row in range(len(verdicts)):
        at = datetime.fromtimestamp(recording.times[row], UTC)
        seen = Observation(stream, asset, row + 1, at, conditions(verdicts, row, asset, "", {}, {}))
        events += observe(
            [alarm for alarm in alarms.values() if alarm.state is not AlarmState.NORMAL], seen, at
        )
        alarms |= {event.alarm.id: event.alarm for event in events}
    return story(events)


def same(left, right):
    return np.array_equal(left, right, equal_nan=True)


def serving(store, version):
    """Wait until the worker has changed over to a version."""
    lease = store.lease(DEFAULT_STREAM, "looking", 1)
    wait_for(lambda: (routing := lease.load().routing) and version in routing.serving.values(), version.label)
