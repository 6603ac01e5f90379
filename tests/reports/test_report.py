"""The command, and the page that it writes."""

import base64
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import somwatch
from somwatch.recordings import Recording
from somwatch.reports import backtest, to_html
from somwatch_service.cli import main
from tests.reports.test_backtest import unseen
from tests.servers import CHROMIUM

MARKUP = "<script>alert(1)</script> [/bold] $\\frac$"


def run_command(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    assert not stopped.value.code
    return capsys.readouterr().out


def pictures(page):
    return [base64.b64decode(svg) for svg in re.findall(r'base64,([^"]+)', page)]


@pytest.fixture
def recording_file(tmp_path):
    run = unseen("cavitation")
    table = pl.DataFrame(run.values, schema=list(run.sensors))
    table.with_columns(time=run.times, label=pl.Series(run.labels.tolist())).write_csv(tmp_path / "pump.csv")
    return tmp_path / "pump.csv"


def test_the_command_prints_tables_or_json(plant_model_path, recording_file, capsys):
    text = run_command(capsys, "backtest", plant_model_path, recording_file, "--timezone", "Asia/Tokyo")
    assert re.search(r"caught the one event after .+\. It raised no false alarm in 3\.3 h of healthy", text)
    assert re.search(r"cavitation +2030-03-18 06:06:40 +caught .+ right +caught", text)
    result = json.loads(run_command(capsys, "backtest", plant_model_path, recording_file, "--json"))
    assert result["events"][0]["named"] == "cavitation"


def test_a_report_never_replaces_a_recording(plant_model_path, recording_file):
    before = recording_file.read_bytes()
    with pytest.raises(SystemExit, match=r"must end in \.html"):
        main(["backtest", str(plant_model_path), "--report", str(recording_file), str(recording_file)])
    assert recording_file.read_bytes() == before


def test_the_report_shows_in_a_browser_and_fetches_nothing(plant_model_path, recording_file, capsys, require):
    report = recording_file.with_name("report.html")
    run_command(capsys, "backtest", plant_model_path, recording_file, "--report", report)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require(*CHROMIUM))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())
        assert "caught the one event" in page.inner_text(".finding")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert complaints == []


def test_names_stay_text():
    values = np.random.default_rng(0).normal(size=(900, 3))
    values[800:, 0] += 30
    sensors = (MARKUP, "b", "c")
    model = somwatch.train(values[:600], sensors=sensors)
    labels = np.array(["normal"] * 200 + [MARKUP] * 100, dtype=object)
    page = to_html(backtest(model, Recording(sensors, values[600:], labels=labels, name=MARKUP)))
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert any(MARKUP in ElementTree.fromstring(svg).itertext() for svg in pictures(page))


def test_a_long_recording_keeps_the_page_small(plant_model):
    run = unseen(None)
    values = np.tile(run.values, (100, 1))
    long = Recording(run.sensors, values, run.times[0] + 60.0 * np.arange(len(values)))
    assert len(to_html(backtest(plant_model, long))) < 1_500_000


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda run: replace(run, values=run.values * np.nan), id="no values"),
        pytest.param(lambda run: replace(run, times=run.times[::-1]), id="times run backward"),
        pytest.param(lambda run: Recording(run.sensors, run.values[:1], run.times[:1]), id="one reading"),
    ],
)
def test_odd_recordings_still_get_a_report(plant_model, change):
    page = to_html(backtest(plant_model, change(unseen("cavitation"))))
    assert "Warning:" in page
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in pictures(page))
