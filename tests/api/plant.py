"""Readings of the demo plant as request bodies, and a client to send them with."""

from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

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
