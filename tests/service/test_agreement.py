"""`score`, `backtest`, classify and the stream all read untidy input as the tidy readings behind it."""

import csv
import io
import json
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import SKIPPED_REASONS, Reason, iso_time
from somwatch.recordings import Recording, TagMap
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
SWITCH_WORDS = [("Off", "On"), ("closed", "OPEN"), ("Auto", "HAND"), (False, True), ("0", "1"), (0, 1.0)]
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
    return replace(whole, sensors=SENSORS, values=values, states={"standby_pump": ("auto", "hand")})


@dataclass(frozen=True)
class Feed:
    """The same readings twice. Each of `untidy` has the same names: `time`, `quality` and some sensors."""

    tidy: Recording
    untidy: list[dict]


def make_feed(seed, qualities=True, order_seed=None):
    """An odd seed also sends some rows late, and some twice."""
    order_seed = seed if order_seed is None else order_seed
    pick = random.Random(seed)
    tidy = run("cavitation", ROWS, 100 + seed)
    good, bad = QUALITIES[seed % len(QUALITIES)]
    spell = pick.choice([str, str.upper, lambda name: name.replace("_", " ").title()])
    write = pick.choice([float, str, lambda value: f"{value:.2f}".replace(".", ",")])
    absent, stopped = pick.sample([*MEASURED, None, None], 2)
    untidy = []
    for row, (time, values) in enumerate(zip(tidy.times.tolist(), tidy.values, strict=True)):
        stamp = int(time) * pick.choice(TIME_UNITS) if seed % 3 else iso_time(time)
        spoiled = qualities and row > 0 and pick.random() < 0.05
        reading = {"time": stamp, **({"quality": pick.choice(bad if spoiled else good)} if qualities else {})}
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
    order = as_delivered(random.Random(order_seed)) if order_seed % 2 else list(range(ROWS))
    tidy = replace(tidy, values=tidy.values[order], times=tidy.times[order], labels=None)
    return Feed(tidy, [untidy[row] for row in order])


def as_delivered(pick):
    """The order of rows in an export whose chunks overlap, and in which a few rows come late."""
    order = list(range(ROWS))
    for row in pick.sample(range(10, ROWS - 10, 10), 3):
        order.insert(row + pick.randint(1, 4), order.pop(row))
    for end in sorted(pick.sample(range(27, ROWS - 10, 10), 2), reverse=True):
        order[end:end] = order[end - pick.randint(1, 25) : end]
    return order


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


def live(verdicts):
    return verdicts.take(~np.isin(verdicts.reason, SKIPPED_REASONS) & ~verdicts.past)


@pytest.fixture
def wanted(model, feed):
    verdicts = model.score(feed.tidy)
    assert verdicts.abnormal.any()
    assert (verdicts.reason == Reason.LATE).any() == (len(feed.tidy) > ROWS)
    assert len(live(verdicts)) == ROWS - 3 * (len(feed.tidy) > ROWS)
    return verdicts


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def export(feed, tmp_path):
    return write_rows(tmp_path / "export.csv", feed.untidy)


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(list(map(str, arguments)))
    assert not stop.value.code


def assert_scored_as(store, asset, wanted):
    wanted = live(wanted)
    assert scored(store, asset, len(wanted)).verdict == wanted[-1]
    trail = wait_for(lambda: len((found := store.trail(asset)).times) == len(wanted) and found, "the trail")
    columns = trail.times, trail.values, trail.score, trail.state, trail.alarms
    np.testing.assert_equal(columns, (wanted.time, wanted.actual, wanted.score, wanted.state, wanted.alarms))


def assert_rows_are(rows, wanted):
    found = [(r["time"], r["state"], float(r["score"]) if r["score"] else None, r["alarms"]) for r in rows]
    assert found == [(v["time"], v["state"], v["score"], ";".join(v["alarms"])) for v in wanted]


def assert_trace_is(trace, wanted):
    np.testing.assert_equal(
        (trace.times, trace.score, trace.conditions), (wanted.time, wanted.score, wanted.alarms)
    )


def test_score(model_path, export, wanted, capsys):
    command("score", model_path, export)
    assert_rows_are(csv.DictReader(io.StringIO(capsys.readouterr().out)), wanted)


def test_backtest(model, export, wanted):
    (trace,) = backtest(model, export).traces
    assert_trace_is(trace, wanted)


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


def tag_of(asset, name):
    """The first machine's tags follow a pattern. The second's are in a table."""
    sensor = name.lower().replace(" ", "_")
    return f"{asset}/{name}.PV" if asset.endswith("1") else f"{asset} K{SENSORS.index(sensor)}"


@dataclass(frozen=True)
class Plant:
    """Two machines in one feed, under several sets of names, so that each way in has assets of its own."""

    feeds: list[Feed]

    def assets(self, way):
        return [f"{way} GT1", f"{way} GT4"]

    def rows(self, way):
        """A row for each time, with every tag. A bad quality would spoil both machines, so there is none."""
        for readings in zip(*(feed.untidy for feed in self.feeds), strict=True):
            row = {"time": readings[0]["time"]}
            for asset, reading in zip(self.assets(way), readings, strict=True):
                row |= {tag_of(asset, name): cell for name, cell in reading.items() if name != "time"}
            yield row

    def single_tags(self, way):
        for row in self.rows(way):
            cells = {name.lower().replace(" ", "_"): (name, cell) for name, cell in row.items()}
            for tag in (tag_of(asset, sensor) for asset in self.assets(way) for sensor in SENSORS):
                name, cell = cells.get(tag.lower().replace(" ", "_"), (tag, None))
                yield {"time": row["time"], "tag": name, "value": cell}


WAYS = ("file", "fields", "json", "tags", "rest", "telegraf", "replay")


@pytest.fixture(scope="module")
def plant():
    return Plant([make_feed(seed, qualities=False, order_seed=1) for seed in (1, 2)])


@pytest.fixture(scope="module")
def mapped_path(model, model_path):
    table = {f"{way} GT4": {sensor: tag_of(f"{way} GT4", sensor) for sensor in SENSORS} for way in WAYS}
    model.with_tags(TagMap("{asset}/{sensor}.PV", table)).save(model_path.with_name("mapped.som"))
    return model_path.with_name("mapped.som")


@pytest.fixture(scope="module")
def mapped_service(mapped_path, tmp_path_factory):
    """With two streams, so that REST has to find each asset's."""
    with redis_server(tmp_path_factory.mktemp("mapped")) as (url, _):
        store = Store.connect(url, [DEFAULT_STREAM, f"{DEFAULT_STREAM}:2"])
        store.models.seed("default", mapped_path.read_bytes())
        with Worker(store):
            yield store, url
        store.close()


def test_wide_and_long_files_under_a_mapping(model, mapped_path, plant, tmp_path, capsys):
    wide = write_rows(tmp_path / "wide.csv", list(plant.rows("file")))
    long = write_rows(tmp_path / "long.csv", list(plant.single_tags("file")))
    for path in (wide, long):
        command("score", mapped_path, path)
        rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
        traces = backtest(somwatch.load(mapped_path), path).traces
        for asset, feed, trace in zip(plant.assets("file"), plant.feeds, traces, strict=True):
            # A long file is sorted as it is assembled, so none of its rows is late or repeated.
            own = slice(None) if path == wide else np.unique(feed.tidy.times, return_index=True)[1]
            wanted = model.score(replace(feed.tidy, values=feed.tidy.values[own], times=feed.tidy.times[own]))
            assert_rows_are([row for row in rows if row["asset"] == asset], wanted)
            assert trace.source == asset
            assert_trace_is(trace, wanted)


def test_classify_under_a_mapping(model, mapped_service, plant):
    client = client_for(mapped_service[0])
    for query in ("", "?model=default"):
        reply = client.post(f"/v1/classify{query}", json={"readings": list(plant.rows("file"))}).json()
        for asset, feed in zip(plant.assets("file"), plant.feeds, strict=True):
            own = [
                found
                for found, whose in zip(reply["results"], reply["assets"], strict=True)
                if whose == asset
            ]
            assert own == model.score(feed.tidy).to_dicts()


def test_the_stream_and_rest_under_a_mapping(model, mapped_service, plant, tmp_path):
    (store, url), client = mapped_service, client_for(mapped_service[0])
    for form in ("fields", "json"):
        store.add_entries(DEFAULT_STREAM, [entry for row in plant.rows(form) for entry in FORMS[form](row)])
    store.add_entries(DEFAULT_STREAM, [FORMS["fields"](tag)[0] for tag in plant.single_tags("tags")])
    metrics = [
        {"name": "opcua", "timestamp": tag["time"], "fields": {tag["tag"]: tag["value"]}}
        for tag in plant.single_tags("telegraf")
    ]
    client.post("/v1/readings", json={"readings": list(plant.rows("rest"))}).raise_for_status()
    for start in range(0, len(metrics), 2 * len(SENSORS)):  # in one request, a late row would be put in order
        client.post(
            "/v1/readings", json={"metrics": metrics[start : start + 2 * len(SENSORS)]}
        ).raise_for_status()
    command("replay", write_rows(tmp_path / "wide.csv", list(plant.rows("replay"))), "--redis", url)
    for way in WAYS[1:]:
        for asset, feed in zip(plant.assets(way), plant.feeds, strict=True):
            assert_scored_as(store, asset, model.score(feed.tidy))
    streams = {store.asset(asset).stream for way in ("rest", "telegraf") for asset in plant.assets(way)}
    assert streams == set(store.streams())
    assert store.dead_letters.newest() == []


def test_rest_names_a_tag_that_matches_nothing_in_its_reply_and_as_a_dead_letter(mapped_service):
    store = mapped_service[0]
    reading = {"GT9/flow.PV": 100, "GT9/pump_speed.PV": 2300, "GT9/flow.SP": 100}
    for route in ("classify", "readings"):
        reply = client_for(store).post(f"/v1/{route}", json={"readings": [reading]}).json()
        assert "'GT9/flow.SP'" in reply["notes"][0]
    assert "'GT9/flow.SP'" in wait_for(store.dead_letters.newest, "the dead letter")[0].reason
    assert scored(store, "GT9", 1)
