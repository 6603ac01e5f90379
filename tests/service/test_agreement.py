"""`score`, `backtest`, classify and the stream all read untidy input as the tidy readings behind it."""

import csv
import io
import json
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import iso_time
from somwatch.recordings import Recording
from somwatch.reports import backtest
from somwatch_service import cli, demo_plant
from somwatch_service.store import DEFAULT_STREAM, Store
from somwatch_service.worker import Worker
from tests.api.plant import client_for
from tests.servers import redis_server, wait_for
from tests.store.plant import scored
from tests.test_values import SUCCEEDED, UNCERTAIN

ROWS = 150  # no more than a trail holds
MEASURED = demo_plant.SENSORS[:7]
SENSORS = (*MEASURED, "standby_pump")
SWITCH_WORDS = [("Off", "On"), ("closed", "OPEN"), (False, True), ("0", "1"), (0, 1.0)]
STATUS_TEXTS = ["Bad", "I/O Timeout", "#N/A", "Off", "closed", False, "", None, "NaN", "inf"]
QUALITIES = [  # the good ones and the bad ones of each kind of source
    (["Good", "good", "OK", ""], ["Bad", "BAD_NotConnected", "Uncertain"]),
    ([192, "192.0", 216], [0, 24, 64]),
    ([0, 0, 0x480], [0x408F0000, 0x80000000]),
    ([SUCCEEDED, "StatusGood (0x0)", "OK (0x0)"], [UNCERTAIN]),
]
TIME_UNITS = [1, 10**3, 10**6, 10**9]
SEEDS = range(2 * len(QUALITIES))


def run(fault, rows, seed):
    """The demo plant, with a switch."""
    whole = demo_plant.simulate(fault, rows=rows, onset=rows // 3, ramp=0, seed=seed).recording
    standby = (np.arange(rows) // 7 + seed) % 2
    values = np.column_stack([whole.values[:, : len(MEASURED)].round(2), standby])
    return replace(whole, sensors=SENSORS, values=values)


@dataclass(frozen=True)
class Feed:
    """The same readings twice. Each of `untidy` has the same names: `time`, `quality` and some sensors."""

    tidy: Recording
    untidy: list[dict]


def make_feed(seed):
    pick = random.Random(seed)
    tidy = run("cavitation", ROWS, 100 + seed)
    good, bad = QUALITIES[seed % len(QUALITIES)]
    spell = pick.choice([str, str.upper, lambda name: name.replace("_", " ").title()])
    write = pick.choice([float, str, lambda value: f"{value:.2f}".replace(".", ",")])
    absent, stopped = pick.sample([*MEASURED, None, None], 2)
    untidy = []
    for row, (time, values) in enumerate(zip(tidy.times.tolist(), tidy.values, strict=True)):
        stamp = int(time) * pick.choice(TIME_UNITS) if seed % 3 else iso_time(time)
        spoiled = row > 0 and pick.random() < 0.05
        reading = {"time": stamp, "quality": pick.choice(bad if spoiled else good)}
        for column, (sensor, value) in enumerate(zip(SENSORS, values.tolist(), strict=True)):
            if sensor not in MEASURED:
                cell = pick.choice(SWITCH_WORDS)[int(value)]
            elif sensor in (absent, stopped) or pick.random() < 0.03:
                cell, values[column] = "Off" if sensor == stopped else pick.choice(STATUS_TEXTS), np.nan
            else:
                cell = write(value)
            if sensor != absent:
                reading[spell(sensor)] = cell
        if spoiled:
            values[:] = np.nan
        untidy.append(reading)
    return Feed(replace(tidy, labels=None), untidy)


def text(cell):
    return "" if cell is None else str(cell)


def as_tags(reading):
    """Every sensor is sent, since one that is not would keep its last value."""
    shared = "time", text(reading["time"]), "quality", text(reading["quality"])
    cells = {name.lower().replace(" ", "_"): (name, cell) for name, cell in reading.items()}
    for sensor in SENSORS:
        name, cell = cells.get(sensor, (sensor, None))
        yield "tag", name, "value", text(cell), *shared


FORMS = {
    "fields": lambda reading: [[part for name, cell in reading.items() for part in (name, text(cell))]],
    "json": lambda reading: [("data", json.dumps(reading))],
    "tags": as_tags,
}


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("agreement") / "model.som"
    somwatch.train([run(None, 1440, 1), run("cavitation", 240, 2), run("cavitation", 240, 3)]).save(path)
    return path


@pytest.fixture(scope="module")
def model(model_path):
    return somwatch.load(model_path)


@pytest.fixture(scope="module")
def service(model_path):
    """A store with a worker, and the URL of its Redis."""
    with redis_server(model_path.parent) as (url, _):
        store = Store.connect(url)
        store.models.seed("default", model_path.read_bytes())
        with Worker(store):
            yield store, url
        store.close()


@pytest.fixture(params=SEEDS)
def feed(request):
    return make_feed(request.param)


@pytest.fixture
def wanted(model, feed):
    verdicts = model.score(feed.tidy)
    assert verdicts.abnormal.any()
    return verdicts


@pytest.fixture
def export(feed, tmp_path):
    with (tmp_path / "export.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, feed.untidy[0], delimiter=";")
        writer.writeheader()
        writer.writerows(feed.untidy)
    return tmp_path / "export.csv"


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(list(map(str, arguments)))
    assert not stop.value.code


def assert_scored_as(store, asset, wanted):
    assert scored(store, asset, ROWS).verdict == wanted[-1]
    trail = wait_for(lambda: len((found := store.trail(asset)).times) == ROWS and found, "the trail")
    columns = trail.times, trail.values, trail.score, trail.state, trail.alarms
    np.testing.assert_equal(columns, (wanted.time, wanted.actual, wanted.score, wanted.state, wanted.alarms))


def test_score(model_path, export, wanted, capsys):
    command("score", model_path, export)
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    found = [(r["time"], r["state"], float(r["score"]) if r["score"] else None, r["alarms"]) for r in rows]
    assert found == [(v["time"], v["state"], v["score"], ";".join(v["alarms"])) for v in wanted]


def test_backtest(model, export, wanted):
    (trace,) = backtest(model, export).traces
    np.testing.assert_equal(
        (trace.times, trace.score, trace.conditions), (wanted.time, wanted.score, wanted.alarms)
    )


def test_classify(service, feed, wanted):
    reply = client_for(service[0]).post("/v1/classify", json={"readings": feed.untidy})
    assert reply.json()["results"] == wanted.to_dicts()


def test_the_stream(service, feed, export, wanted, request):
    (store, url), name = service, request.node.name
    for form, entries in FORMS.items():
        asset = "asset", f"{name} {form}"
        store.add_entries(DEFAULT_STREAM, [(*asset, *entry) for row in feed.untidy for entry in entries(row)])
    command("replay", export, "--asset", f"{name} replay", "--redis", url)
    for form in (*FORMS, "replay"):
        assert_scored_as(store, f"{name} {form}", wanted)
