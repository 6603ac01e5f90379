"""Looking back at an asset: ranges, the cursor, the map's replay, and marking a period."""

import csv
import re
from dataclasses import replace
from datetime import datetime
from urllib.parse import parse_qs, quote

import numpy as np
import pytest
from playwright.sync_api import expect

import somwatch
from somwatch.detection.verdicts import iso_time
from somwatch_service.demo_plant import LIVE_START, SENSORS, simulate
from somwatch_service.store import DEFAULT_STREAM
from tests.dashboard.site import running_site
from tests.dashboard.test_views import button, confirm
from tests.servers import wait_for
from tests.store.plant import scored, serving

ASSET = "North_works/cooling_water_circulation_pump_P_1042_B"
FAULT = "overheating_of_the_windings_after_the_cooling_fan_is_blocked"
TAG = "=Plant.Area7.Skid_P1042B.Motor.StatorWinding_TE_1042_01.PV"
WINDING = SENSORS.index("winding_temp")
DAY_S, HEALTHY_ROWS, LATER_ROWS, WILD_ROW = 86400, 600, 260, 100
RESTART = LIVE_START + 3 * DAY_S


def run(fault=None, **options):
    """A run in which one tag has a long name, that begins like a formula, and values of seven digits."""
    recording = simulate(fault, **options).recording
    recording.values[:, WINDING] += 1_234_000
    sensors = tuple(TAG if name == "winding_temp" else name for name in SENSORS)
    labels = np.where(recording.labels == fault, FAULT, recording.labels)
    return replace(recording, sensors=sensors, labels=labels, units={TAG: "°C"})


@pytest.fixture(scope="module")
def model():
    history = [run(rows=2000, seed=8), run("motor_overheating", rows=400, onset=60, ramp=150, seed=9)]
    return somwatch.train(history, settings={"map": {"shape": [8, 8]}})


@pytest.fixture(scope="module")
def site(tmp_path_factory, model):
    """Ten healthy hours, days of silence, and then a fault that grows. One value in it is wild."""
    folder = tmp_path_factory.mktemp("site")
    model.save(folder / "long.som")
    later = run("motor_overheating", rows=LATER_ROWS, onset=30, ramp=170, seed=3, start=RESTART)
    later.values[WILD_ROW, WINDING] = 9_999_999
    with running_site(folder, folder / "long.som") as (site, _):
        site.publish(run(rows=HEALTHY_ROWS, seed=2), ASSET)
        site.publish(later, ASSET)
        scored(site.store, ASSET, HEALTHY_ROWS + LATER_ROWS)
        yield site


def open_asset(site, page, query="", asset=ASSET):
    page.goto(f"{site.url}#/assets/{quote(asset, safe='')}?sensor={quote(TAG)}&{query}")
    expect(page.locator(".readout").first).to_contain_text("limit")


def address(page):
    return {name: value for name, [value] in parse_qs(page.evaluate("location.hash").split("?")[1]).items()}


def period(page):
    return [datetime.fromisoformat(address(page)[end]).timestamp() for end in ("since", "until")]


def spot(page, share):
    """A point that far across the chart of the tag."""
    chart = page.locator(".u-over").nth(2)
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    box = chart.bounding_box()
    return {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}


def drag(page, start, end):
    page.mouse.move(**spot(page, start))
    page.mouse.down()
    page.mouse.move(**spot(page, end))
    page.mouse.up()


def inked(page, share):
    """Whether the chart of the tag has a line at that place. Its grid and its washes are paler."""
    return (
        page.locator(".chart canvas")
        .nth(2)
        .evaluate(
            """(canvas, x) => {
            const box = canvas.nextSibling.getBoundingClientRect();
            const left = x - canvas.getBoundingClientRect().x;
            const copy = new OffscreenCanvas(2, box.height).getContext("2d");
            copy.drawImage(canvas, -left, 0);
            const { data } = copy.getImageData(0, 0, 2, box.height);
            return data.some((red, at) => at % 4 === 0 && red < 100 && data[at + 3] > 100);
        }""",
            spot(page, share)["x"],
        )
    )


def test_a_week_shows_its_gap_zooms_to_finer_data_exports_and_leads_to_its_alarm(site, page):
    open_asset(site, page)
    button(page, "7 d").click()
    note, readouts = page.locator(".chart-note"), page.locator(".readout")
    expect(note).to_contain_text(re.compile(r"mean of \d+ min. Sensors are kept for 3\d days"))
    assert address(page)["range"] == "7d"
    page.mouse.move(**spot(page, 0.8))
    expect(readouts).to_have_text(["no data"] * 5)
    expect(page.locator(".marker")).to_be_hidden()
    page.mouse.move(**spot(page, 0.57))
    expect(readouts.nth(2)).to_contain_text(re.compile(r"1,234,\S+ °C \(1,234,\S+ to 1,234,\S+\), expected"))
    expect(page.locator(".chart-panel .when")).to_contain_text("Mar 2025")
    assert (inked(page, 0.57), inked(page, 0.8)) == (True, False)

    with page.expect_download() as download:
        button(page, "Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert max(float(row[f"'{TAG} max (°C)"] or 0) for row in rows) == 9_999_999

    drag(page, 0.985, 1)
    expect(note).to_contain_text("Each point is one reading")
    since, until = period(page)
    assert until - since == pytest.approx(0.015 * 7 * DAY_S, rel=0.1)
    page.reload()
    expect(button(page, "Resume")).to_be_visible()
    button(page, "Zoom out").click()
    assert np.ptp(period(page)) == pytest.approx(2 * (until - since), abs=2)
    button(page, "Reset zoom").click()
    expect(button(page, "7 d")).to_have_attribute("aria-pressed", "true")
    expect(note).to_contain_text("mean of")
    page.locator(".marks a[href]").last.click()
    expect(page.get_by_role("heading", name="Evidence")).to_be_visible()


def test_a_period_within_one_bucket_does_not_look_like_a_gap(site, page):
    since, until = (iso_time(LIVE_START + seconds) for seconds in (3610, 3640))
    open_asset(site, page, f"since={since}&until={until}")
    expect(page.locator(".chart-note")).to_contain_text("mean of")
    assert inked(page, 0.1)
    assert inked(page, 0.9)


def test_evidence_has_no_line_across_a_gap(site, page):
    whole = run("motor_overheating", rows=80, onset=45, ramp=0, seed=4)
    site.publish(replace(whole, times=whole.times + 4800 * (np.arange(80) >= 40)), "Gappy")
    scored(site.store, "Gappy", 80)
    alarm = next(alarm for alarm in site.store.alarms.open() if alarm.asset == "Gappy")
    page.goto(f"{site.url}#/alarms/{alarm.id}?sensor={quote(TAG)}")
    expect(page.locator("figure h3").nth(2)).to_contain_text("StatorWinding")
    page.mouse.move(**spot(page, 0.5))
    expect(page.locator(".readout").nth(2)).to_have_text("no data")
    assert [inked(page, share) for share in (0.1, 0.5, 0.9)] == [True, False, True]


def test_the_dot_agrees_with_the_drift_figure_all_through_a_replay(site, page, model):
    open_asset(site, page)
    steps = page.get_by_role("slider").evaluate("""(slider) => [...Array(+slider.max)].map((_, place) => {
        slider.value = place;
        slider.dispatchEvent(new Event("input"));
        const figure = document.querySelectorAll(".readout")[1].textContent;
        return [parseInt(figure), document.querySelector(".marker").dataset.at, figure];
    })""")
    placed = [(drift, model.unit_labels[int(unit)]) for drift, unit, _ in steps if drift is not None and unit]
    assert {label for drift, label in placed if drift < 50} == {"normal"}
    assert {label for drift, label in placed if drift > 50} == {FAULT}

    when, dot = page.locator(".chart-panel .when"), page.locator(".map-dot")
    place, drift = next((place, figure) for place, (_, _, figure) in enumerate(steps) if "%" in figure)
    page.get_by_role("slider").fill(str(place))
    expect(dot).to_contain_text(f"The dot is {drift} of the way from normal to overheating")
    began = when.text_content()
    button(page, "Replay the path").click()
    expect(when).not_to_have_text(began)
    page.get_by_role("slider").fill(str(place))  # which also stops the replay
    expect(button(page, "Replay the path")).to_be_visible()
    expect(page.locator(".replay .when")).to_have_text(began)


def test_a_paused_chart_stands_still_while_the_asset_goes_on_and_keys_mark_a_baseline(site, page):
    healthy = run(rows=150, seed=6)
    site.publish(healthy.take(slice(120)), "Steady")
    scored(site.store, "Steady", 120)
    open_asset(site, page, asset="Steady")
    button(page, "Pause").click()
    site.publish(healthy.take(slice(120, 150)), "Steady")
    expect(page.get_by_text("150 readings")).to_be_visible()
    expect(page.get_by_role("slider")).to_have_attribute("max", "119")
    button(page, "Resume").click()
    expect(page.get_by_role("slider")).to_have_attribute("max", "149")

    for key in ["Home", *["Control+ArrowRight"] * 3, "Shift+End", "Shift+ArrowLeft"]:
        page.get_by_role("application", name="Charts").press(key)
    button(page, "Use as baseline…").click()
    confirm(page, "Set baseline")
    expect(page.get_by_text("119 readings of a marked period")).to_be_visible()


def test_a_period_dragged_out_on_the_trend_is_taught(site, page, excuse):
    open_asset(site, page, "range=7d")
    button(page, "Mark a period").click()
    expect(button(page, "Teach as a fault…")).to_be_disabled()
    drag(page, 0.7, 0.9)
    button(page, "Teach as normal…").click()
    button(page.get_by_role("dialog"), "Teach").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("No reading is in that period")
    page.keyboard.press("Escape")

    button(page, "6 h").click()
    expect(page.locator(".chart-note")).to_contain_text(re.compile(r"mean of \d min"))
    page.keyboard.down("Shift")
    drag(page, 0.85, 1)
    page.keyboard.up("Shift")
    button(page, "Teach as a fault…").click()
    confirm(page, "Teach", **{"Name of the fault": "hot windings"})
    expect(page.locator("section", has_text="Compared with")).to_contain_text(
        re.compile("hot.windings", re.I)
    )
    page.get_by_role("link", name="A period of").click()
    expect(page.locator(".readout").first).to_contain_text("past the limit")
    excuse("422")


def test_time_before_a_change_of_model_is_replayed_on_the_map_that_judged_it(site, page, excuse):
    models, healthy = site.store.models, run(rows=150, seed=7)
    small = somwatch.train(run(rows=300, seed=8), settings={"map": {"shape": [2, 3]}})
    version = models.add("first", small.to_bytes())
    models.assign("Changed", "first")
    serving(site.store, version)
    site.publish(healthy.take(slice(90)), "Changed")
    scored(site.store, "Changed", 90)
    models.assign("Changed", "default")
    lease = site.store.lease(DEFAULT_STREAM, "looking", 1)
    wait_for(lambda: "first" not in lease.load().routing.serving)
    site.publish(healthy.take(slice(90, None)), "Changed")
    scored(site.store, "Changed", 150)

    cells, slider, whose = page.locator(".cells path"), page.get_by_role("slider"), page.locator(".whose-map")
    for query in ("", "range=24h"):  # single readings, and buckets
        open_asset(site, page, query, "Changed")
        expect(cells).to_have_count(64)
        expect(whose).to_be_hidden()
        place = slider.bounding_box()
        slider.fill("0")
        expect(whose).to_contain_text("Map of first:1")
        expect(cells).to_have_count(6)
        expect(page.locator(".marker")).to_have_attribute(
            "data-at", str(small.score(healthy).bmu[0 if not query else 4])
        )
        assert slider.bounding_box() == place

    models.remove("first")
    wait_for(lambda: page.request.get(f"{site.url}v1/models/first/versions/1").status == 404)
    page.reload()
    slider.fill("0")
    expect(page.locator(".map-dot")).to_contain_text("no longer stored")
    expect(page.locator(".marker")).to_be_hidden()
    excuse("404")


def test_on_a_phone_nothing_is_crushed_a_wild_value_is_flagged_and_fingers_work(site, page):
    page.set_viewport_size({"width": 375, "height": 740})
    open_asset(site, page)
    figure = page.locator("figure").nth(2)
    expect(figure.get_by_role("button")).to_contain_text("Off scale: 9,999,999")
    for part in ("h1", ".heading .badge", ".map", ".chart", "figure h3"):
        assert page.locator(part).last.bounding_box()["width"] > 60, part
    assert page.locator("h1").bounding_box()["height"] < 100
    assert figure.locator(".u-over").bounding_box()["x"] - figure.bounding_box()["x"] > 56  # "1,234,567"

    touchscreen = page.context.new_cdp_session(page)

    def swipe(*fingers):
        starts, ends = (
            [spot(page, finger[end]) | {"id": n} for n, finger in enumerate(fingers)] for end in (0, 1)
        )
        for kind, points in ("touchStart", starts), ("touchMove", ends), ("touchEnd", []):
            touchscreen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe((0.2, 0.5))
    expect(page.locator(".chart-panel .when")).to_have_text(re.compile(r"2025, \d\d:\d\d:00$"))
    page.locator("figure").last.evaluate("figure => figure.scrollIntoView({block: 'center'})")
    expect(page.locator(".chart-panel .when")).to_be_in_viewport()
    height = page.locator(".trend-tools").bounding_box()["height"]
    swipe((0.4, 0.3), (0.6, 0.7))
    expect(button(page, "Resume")).to_be_visible()
    assert page.locator(".trend-tools").bounding_box()["height"] == height
    assert np.ptp(period(page)) == pytest.approx(199 * 60 / 2, rel=0.05)
    button(page, "Mark a period").click()
    swipe((0.2, 0.8))
    expect(button(page, "Teach as normal…")).to_be_enabled()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_axis_has_distinct_ticks_and_leaves_out_only_wild_values(site, page):
    random = np.random.default_rng(0)
    middles, spreads = (
        random.choice([-1, 0, 1], 200) * 10 ** random.uniform(-3, 8, 200),
        random.uniform(-2, 6, 200),
    )
    lines = [
        (middle + 10**spread * random.normal(size=60)).tolist()
        for middle, spread in zip(middles, spreads, strict=True)
    ]
    page.goto(site.url)
    answers = page.evaluate(
        """async (lines) => {
            const { linearAxis, tameExtent } = await import("/static/charts/scale.js");
            const ranges = lines.map((line) => tameExtent([[...line, null, 3.4e38]]));
            return ranges.map((range) => [range, linearAxis(range)]);
        }""",
        lines,
    )
    for line, (tame, axis) in zip(lines, answers, strict=True):
        assert tame == [min(line), max(line)]
        assert len(set(axis["labels"])) == len(axis["ticks"]) >= 2
        assert [float(label.replace(",", "")) for label in axis["labels"]] == pytest.approx(
            axis["ticks"], rel=1e-11
        )
