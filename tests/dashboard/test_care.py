"""An engineer looks after baselines and models, on one service. Every test brings its own asset."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from somwatch_service.demo_plant import simulate
from tests.api.plant import as_csv, hot_day, part, run, sister, small_model, weather_model
from tests.dashboard.site import running_site
from tests.dashboard.test_views import button, confirm
from tests.servers import wait_for
from tests.store.plant import scored, serving


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    small_model().save(folder / "small.som")
    with running_site(folder, folder / "small.som") as (site, _):
        yield site


def open_alarm(site, page, asset, recording):
    site.publish(recording, asset)
    scored(site.store, asset, len(recording))
    alarm = next(alarm for alarm in site.store.alarms.open() if alarm.asset == asset and alarm.active)
    page.goto(f"{site.url}#/alarms/{alarm.id}")
    return alarm


def test_a_new_machine_is_marked_given_a_baseline_in_each_way_and_all_is_in_the_journal(site, page):
    asset, pump = "<b>New</b> 1/2", sister()
    site.publish(part(pump, slice(100)), asset)
    page.goto(f"{site.url}#/?q=baseline")
    page.get_by_role("row").filter(has_text="Needs a baseline").get_by_role("link").click()
    expect(page.locator("figure", has_text="Tank level").locator(".symptom")).to_contain_text("high")
    button(page, "Give it a baseline…").click()
    confirm(page, "Set baseline", Reason="<i>commissioned</i>")
    panel = page.locator("section", has=page.get_by_role("heading", name="Baseline"))
    expect(panel).to_contain_text(
        re.compile("100 readings of a marked period.*<i>commissioned</i>.*Tank level")
    )
    expect(button(page, "Give it a baseline…")).to_have_count(0)
    site.publish(part(pump, slice(100, 200)), asset)
    expect(page.locator(".heading .badge")).to_have_text("Normal")

    button(panel, "New baseline…").click()
    page.get_by_label("Learn it from").select_option("next")
    confirm(page, "Set baseline", **{"How many": "50"})
    wait_for(lambda: site.store.baselines.progress("somwatch:readings"), "collecting to begin")
    site.publish(part(pump, slice(200, 230)), asset)
    expect(page.locator(".notice")).to_contain_text("30 of 50 readings")
    button(page, "Stop collecting…").click()
    confirm(page, "Stop collecting")

    button(panel, "New baseline…").click()
    page.get_by_label("Learn it from").select_option("file")
    file = {"name": "pump.csv", "mimeType": "", "buffer": as_csv(pump).encode()}
    page.get_by_label("File of readings").set_input_files(file)
    confirm(page, "Set baseline")
    expect(panel).to_contain_text("600 readings of pump.csv")
    button(panel, "Undo baseline…").click()
    confirm(page, "Undo baseline")
    expect(panel).to_contain_text("a marked period")

    page.goto(f"{site.url}#/alarms/journal")
    done = ["undone", "set", "cancelled", "collected", "Cleared", "set", "Raised"]
    expect(page.locator("tbody strong")).to_contain_text(done)
    expect(page.locator("main b, main i:not(:empty)")).to_have_count(0)


def test_an_overhaul_taught_as_normal_is_offered_as_a_baseline(site, page):
    open_alarm(site, page, "Overhauled", sister(rows=250, start=100))
    button(page, "Teach as normal…").click()
    confirm(page, "Teach")
    button(page.locator(".notice", has_text="steady shift"), "Use as baseline…").click()
    confirm(page, "Set baseline")
    expect(page.locator("h1")).to_have_text("Overhauled")
    expect(page.get_by_text(re.compile(r"\d+ readings of alarm"))).to_be_visible()
    assert site.store.models.catalog(fresh_s=0).lessons == {}


def test_a_worse_model_takes_a_second_step_and_an_alarm_keeps_its_charts_without_it(site, page, excuse):
    open_alarm(
        site, page, "Hot", simulate("motor_overheating", rows=300, onset=50, ramp=150, seed=3).recording
    )
    button(page, "Teach as normal…").click()
    confirm(page, "Teach")
    comparison = page.locator("section", has_text="Compared with")
    expect(comparison).to_contain_text("learned as normal what the current model calls motor_overheating")
    expect(comparison).to_contain_text(re.compile(r"Winding temp[.0-9]+ °C[.0-9]+ °C"))
    button(page, "Activate…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("checkbox")).to_have_count(0)
    button(dialog, "Activate").click()
    expect(dialog.get_by_role("alert")).to_contain_text("is worse than the active one")
    dialog.get_by_role("checkbox").check()
    confirm(page, "Activate")
    worse = site.store.models.catalog(fresh_s=0).find()
    serving(site.store, worse)
    alarm = open_alarm(site, page, "Starved", run("cavitation"))
    assert alarm.model == worse.label

    page.get_by_role("link", name="Models").click()
    button(page, "Roll back…").click()
    site.store.models.rollback("default", 1)  # a colleague is quicker
    confirm(page, "Roll back")
    site.store.models.remove("default", worse.version)
    wait_for(lambda: page.request.get(f"{site.url}v1/models/default/versions/{worse.version}").status == 404)
    page.goto(f"{site.url}#/alarms/{alarm.id}")
    expect(page.get_by_text("no longer stored, so there is no map")).to_be_visible()
    expect(page.locator("figure", has_text="Suction pressure")).to_contain_text("bar, expected")
    excuse("409", "404")


def test_unfamiliar_conditions_and_what_a_model_can_see(site, page):
    model = weather_model()
    version = site.store.models.add("outdoors", model.to_bytes())
    site.store.models.assign("Yard *", "outdoors")
    serving(site.store, version)
    site.publish(run(), "Yard 1")
    site.publish(hot_day(), "Yard 2")
    page.goto(f"{site.url}#/?q=yard")
    expect(page.locator("tbody .badge")).to_have_text(["Unfamiliar", "Normal"])
    expect(page.get_by_role("button", name=re.compile("^Unfamiliar")).locator("strong")).to_have_text("1")
    page.get_by_role("searchbox").fill("coolant")
    expect(page.locator("tbody th")).to_have_text(["Yard 2"])
    page.get_by_role("link", name="Yard 2").click()
    expect(page.locator(".notice")).to_contain_text("Coolant temp is outside the range")

    page.get_by_role("link", name="outdoors, version 1").click()
    seen = page.locator("section", has_text="What it can see")
    expect(seen).to_contain_text(f"Vibration{model.smallest_change['vibration']:g} mm/s")
    expect(seen).to_contain_text(re.compile("In effect unwatched: tank level.*Conditions: coolant temp"))
    expect(page.locator("section", has_text="Upsets in its history")).to_contain_text("vibrationLeft out")
    expect(page.get_by_text(re.compile(r"\d local models? of 16 sensors"))).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_fleet_says_that_a_repaired_fault_is_recovering(site, page):
    ill, well = (
        simulate(each, rows=400, onset=50, ramp=100).recording for each in ("motor_overheating", None)
    )
    left = np.exp(-np.maximum(np.arange(400) - 350, 0) / 30)[:, None]
    repaired = replace(well, values=well.values + left * (ill.values - well.values))
    site.publish(part(repaired, slice(350)), "Mended pump")
    page.goto(f"{site.url}#/?q=Mended")
    row = page.get_by_role("row").filter(has_text="Motor overheating")
    expect(row).not_to_contain_text("Recovering")
    site.publish(part(repaired, slice(350, None)), "Mended pump")
    expect(row).to_contain_text("Recovering")
    expect(row.locator(".badge")).to_have_text("Fault")
