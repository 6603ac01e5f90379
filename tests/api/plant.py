"""Readings of the demo plant as request bodies, and a client to send them with."""

from dataclasses import replace
from functools import cache

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

import somwatch
from somwatch_service import demo_plant
from somwatch_service.api.app import create_app
from somwatch_service.settings import load_settings
from tests.servers import wait_for

ROWS = 100


def client_for(store, **settings):
    return TestClient(create_app(store, load_settings(**settings)), base_url="http://127.0.0.1")


def scrape(client):
    """{metric: {label values in the order of their names: value}}"""
    metrics = {}
    for family in text_string_to_metric_families(client.get("/metrics").raise_for_status().text):
        for sample in family.samples:
            series = metrics.setdefault(sample.name.removeprefix("somwatch_"), {})
            labels = tuple(value for _, value in sorted(sample.labels.items()))
            assert labels not in series
            series[labels] = sample.value
    return metrics


def run(fault=None):
    """A hundred readings; a fault sets in at full size at the fiftieth."""
    return demo_plant.simulate(fault, rows=ROWS, onset=50, ramp=0, seed=5).recording


def readings(recording, **extra):
    return [
        {**dict(zip(recording.sensors, row, strict=True)), "time": time, **extra}
        for row, time in zip(recording.values.tolist(), recording.times.tolist(), strict=True)
    ]


def feed(client, asset, fault=None):
    """Send a run, and return the asset once all of it is scored."""
    reply = client.post("/v1/readings", json={"readings": readings(run(fault), asset=asset)})
    assert reply.json() == {"accepted": ROWS}

    def scored():
        assets = client.get("/v1/assets").json()["assets"]
        return next((found for found in assets if (found["asset"], found["readings"]) == (asset, ROWS)), None)

    return wait_for(scored, f"{asset} to be scored")


def feed_fault(client, asset, fault="cavitation"):
    """Send a faulty run, and return its standing alarm."""
    feed(client, asset, fault)
    alarms = client.get("/v1/alarms", params={"asset": asset}).json()["alarms"]
    (alarm,) = [alarm for alarm in alarms if alarm["active"]]
    return alarm


def shifted(recording, start=0, **offsets):
    """The readings of a machine whose sensors read higher by these amounts, from a row on."""
    values = recording.values.copy()
    values[start:] += [offsets.get(sensor, 0) for sensor in recording.sensors]
    return replace(recording, values=values, labels=None)


def sister(rows=600, seed=5, start=0, fault=None):
    """A pump that is healthy but differently calibrated. Any fault sets in 60 rows before the end."""
    run = demo_plant.simulate(fault, rows=rows, onset=rows - 60, ramp=0, seed=seed).recording
    return shifted(run, start, motor_current=-2.5, inlet_temp=2, tank_level=3)


def part(recording, rows):
    return replace(recording.take(rows), labels=None)


def as_csv(recording):
    header = ",".join(["time", *recording.sensors])
    rows = zip(recording.times.astype(int).tolist(), recording.values.tolist(), strict=True)
    return "\n".join([header, *(",".join(map(str, [time, *values])) for time, values in rows)])


@cache
def small_model():
    """It knows one fault and has a small map, and so is quick to teach."""
    fault = demo_plant.simulate("motor_overheating", rows=400, onset=60, ramp=150, seed=9).recording
    healthy = demo_plant.simulate(rows=2000, seed=8).recording
    return somwatch.train([healthy, fault], settings={"map": {"shape": [6, 6]}})


@cache
def weather_model():
    """It has a condition, a sensor that is in effect unwatched, and an upset in its history."""
    history = demo_plant.simulate(rows=3000, seed=8).recording
    history = shifted(shifted(history, 1500, vibration=3), 1560, vibration=-3)
    # One slow swing, which says nothing of how far the next may go.
    swing = np.sin(np.linspace(0, 4, len(history))) + np.random.default_rng(0).normal(0, 0.02, len(history))
    history.values[:, history.sensors.index("tank_level")] = 65 + 3 * swing
    weather = np.random.default_rng(1).normal(18, 1, len(history))  # on which nothing else depends
    history.values[:, history.sensors.index("coolant_temp")] = weather
    return somwatch.train(history, settings={"conditions": ["coolant_temp"]})


def hot_day():
    return shifted(run(), coolant_temp=10)
