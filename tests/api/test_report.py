"""The report on a period, from one plant's day that a real worker has scored."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from html import unescape

import numpy as np
import pytest

from somwatch import InputError
from somwatch.alarms import Action, Kind
from somwatch.detection.verdicts import Condition
from somwatch.reports.period import attention, phrases, tables
from somwatch.reports.period.counting import PeriodReport
from somwatch.reports.period.page import to_html
from somwatch_service.demo_plant import simulate
from somwatch_service.reporting import PeriodChoice, gather
from somwatch_service.store import DEFAULT_STREAM, Store
from somwatch_service.store.keys import Keys
from somwatch_service.store.server import Server
from somwatch_service.trends.records import TrendPart
from somwatch_service.worker import Worker
from tests.api.plant import client_for
from tests.cli.conftest import somwatch  # noqa: F401
from tests.servers import redis_server, wait_for
from tests.store.plant import scored, send

ROWS, HOUR_S = 601, 3600  # ten hours, which have just ended
START = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=10)
WORN = simulate("cavitation", rows=ROWS, onset=120, ramp=300, start=START.timestamp()).recording
WELL = simulate(rows=ROWS, start=START.timestamp()).recording
PUMP = "<b>Pump</b> 1"


def hours(first, last):
    return PeriodChoice(since=START + timedelta(hours=first), until=START + timedelta(hours=last))


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.partition("<main>")[2])).split())


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as (url, _):
        yield url


@pytest.fixture(scope="module")
def store(url, plant_model_path):
    store = Store.connect(url)
    store.models.seed("default", plant_model_path.read_bytes())
    feeds = {
        PUMP: (WORN, np.r_[:ROWS]),
        "Gappy": (WELL, np.r_[:121, 240:ROWS]),
        "Late": (WELL, np.r_[301:ROWS]),
    }
    with Worker(store):
        for asset, (run, rows) in feeds.items():
            send(store, asset, run, rows)
            scored(store, asset, len(rows))
    with Worker(store):  # the first wrote out its trends as it stopped
        wait_for(lambda: store.health().ready)
        yield store
    store.close()


@pytest.fixture(scope="module")
def onsets(plant_model):
    """The hours at which the detector first warns, and first declares the fault."""
    alarms = plant_model.score(WORN).alarms
    return [int(np.argmax(alarms & int(kind) != 0)) / 60 for kind in (Condition.DRIFT, Condition.FAULT)]


def test_lead_time_outcome_and_time_not_watched_are_those_of_the_readings(store, onsets):
    (alarm,) = store.alarms.open()
    store.alarms.act(alarm.id, Action.ACK, "Ana")
    assert client_for(store).post(f"/v1/alarms/{alarm.id}/outcome", json={"outcome": "real"}).is_success
    report = gather(store, hours(0, 10))
    assert report.leads_s == [pytest.approx((onsets[1] - onsets[0]) * HOUR_S)]
    pump, gappy, late = report.assets
    assert (pump.name, pump.course, late.course) == (PUMP, "rising", "steady")
    assert pump.time.watched == pytest.approx(10 * HOUR_S, abs=1)
    # Each reading stands for the minute before it.
    assert (gappy.time.gaps, gappy.time.before) == (pytest.approx(119 * 60, abs=1), 0)
    assert (late.time.gaps, late.time.before) == (0, 5 * HOUR_S)

    page = client_for(store).get("/v1/report", params={"since": START.isoformat()}).text
    assert "<b>" not in page
    assert "<script" not in page
    assert "://" not in page
    said = text_of(page)
    assert "reported 1 fault, on 1 of 3 assets." in said
    assert phrases.headline(report).endswith("The assets were watched for 76.7% of the time.")
    assert "1 real, 0 false, 0 expected" in said
    assert f"Inspect 1 asset in a fault: {PUMP} (cavitation)" in said
    assert "Alarms raised 1 " in said


def test_a_past_period_shows_things_as_they_stood_then(store, onsets):
    warned, declared = onsets
    quiet = gather(store, hours(0, 2))
    assert (
        phrases.headline(quiet)
        == "No fault or drift was found. The assets were watched for 100% of the time."
    )
    assert [tables.state_at_end(asset) for asset in quiet.assets] == ["No alarm"] * 2
    assert quiet.facts.notes[0].startswith("Left out: 1 asset with no reading until later")
    assert quiet.facts.load is None
    assert tables.state_at_end(gather(store, hours(0, 3), "G*").assets[0]) == "Not watched"

    drifting = gather(store, hours(0, (warned + declared) / 2))
    assert ([found.kind for found in drifting.findings], drifting.leads_s) == ([Kind.DRIFT], [])
    assert tables.state_at_end(drifting.assets[0]) == "Drift toward cavitation"
    standing = gather(store, hours(declared + 0.5, 10))
    assert ([found.earlier for found in standing.findings], standing.raised, standing.leads_s) == (
        [True],
        [],
        [],
    )
    assert "Nothing was watched in this period." in to_html(gather(store, hours(-48, -24)))


def test_a_thousand_assets_lengthen_only_the_last_section(store):
    facts = gather(store, hours(0, 10), PUMP).facts
    names = [f"Unit {number}" for number in range(1000)]
    many = replace(
        facts,
        assets=[replace(facts.assets[0], name=name) for name in names],
        fleet=[replace(facts.fleet[0], name=name) for name in names],
        alarms=[replace(facts.alarms[0], asset=name) for name in [*names, "Retired one"]],
    )
    assert next(attention.tasks_now(many)).detail.endswith("Unit 4 (cavitation) and 995 more.")
    front, _, assets = re.sub("(?s)<details>.*?</details>", "", to_html(PeriodReport.of(many))).partition(
        "Each asset"
    )
    assert front.count("<tr>") < 60
    assert (assets.count("<tr>"), assets.count("<svg")) == (1002, 1000)


def test_a_month_is_the_zones_own_and_a_bad_period_is_refused(store):
    since, until = PeriodChoice("2025-03", timezone="Europe/Berlin").resolve(0)
    assert (datetime.fromtimestamp(since, UTC).hour, until - since) == (23, (31 * 24 - 1) * HOUR_S)
    assert (
        phrases.period_name(gather(store, PeriodChoice("2024-12", timezone="Asia/Tokyo")).facts)
        == "December 2024"
    )
    assert "not over" in gather(store, hours(0, 12)).facts.notes[0]
    for choice, cause in (
        (PeriodChoice("March"), "not a month"),
        (PeriodChoice("2025-03", days=2), "not both"),
        (PeriodChoice(timezone="Mars"), "Unknown time zone"),
        (PeriodChoice(since=datetime.min), "within the years"),
        (hours(2, 1), "after it begins"),
        (hours(24, 48), "not begun"),
        (hours(-24 * 400, 0), "at most 366 days"),
    ):
        with pytest.raises(InputError, match=cause):
            gather(store, choice)


def test_the_command_writes_it(store, somwatch, monkeypatch, tmp_path):  # noqa: F811
    client = client_for(store)
    monkeypatch.setattr("httpx.request", lambda *given, timeout, **more: client.request(*given, **more))
    somwatch("report", "--days", 1, "--asset", "Late", "-o", "day.html")
    assert "1 asset matching “Late”" in (tmp_path / "day.html").read_text("utf-8")
    assert "--from must be a time" in somwatch("report", "--from", "May", fails=True).status


def test_what_retention_has_dropped_is_not_passed_off_as_quiet(store, url, onsets):
    server, keys = Server.from_url(url), Keys(DEFAULT_STREAM)
    server.call(keys.head, "DEL", keys.trend("Gappy", TrendPart.HEALTH))
    store.forget_asset(PUMP)
    wait_for(lambda: len(store.assets()) == 2)
    server.call(keys.head, "XTRIM", keys.events, "MAXLEN", 1)  # as when memory runs short
    server.close()
    report = gather(store, hours(0, 10))
    by_name = {asset.name: asset for asset in report.assets}
    assert (by_name["Gappy"].time.dropped, by_name["Gappy"].time.known) == (10 * HOUR_S, 0)
    assert by_name[PUMP].past is None
    assert len(by_name[PUMP].findings) == 1
    said = text_of(to_html(report))
    assert "50% of the time that is still on record" in said
    assert "The trends of 1 asset do not reach back" in said
    assert "may no longer be kept, so there may have been more findings" in said
