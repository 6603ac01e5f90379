"""The fleet and what feeds it, on one service whose worker runs here, so that it can be taken away."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from somwatch import train
from somwatch_service.demo_plant import LIVE_START, SENSORS, simulate
from somwatch_service.store import DEFAULT_STREAM, NotFound
from somwatch_service.worker import Worker, WorkerOptions
from tests.dashboard.site import Site
from tests.dashboard.test_views import button, confirm
from tests.servers import redis_server, wait_for
from tests.store.plant import scored, serving

PHONE = {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def site(tmp_path_factory, plant_model_path):
    folder = tmp_path_factory.mktemp("site")
    with redis_server(folder) as (url, _):
        site = Site(folder, plant_model_path, url, {}, ["--no-worker"])
        with Worker(site.store, WorkerOptions(no_data_after_s=0.5)) as site.worker:
            try:
                site.start()
                yield site
            finally:
                site.stop()
        site.store.close()


def test_a_fault_that_falls_silent_stays_on_top_and_is_found_by_all_that_its_row_shows(site, page):
    site.publish(simulate(rows=5).recording, "A quiet one")
    site.break_down("Zinc pump", "cavitation")
    page.goto(site.url)
    first, listed = page.locator("tbody tr").first, page.locator("tbody th")
    expect(first.locator(".badge")).to_have_text(["Fault", "No data"])
    expect(page.get_by_role("button", name=re.compile("^Fault")).locator("strong")).to_have_text("1")
    both, one = ["Zinc pump", "A quiet one"], ["Zinc pump"]
    silent = page.get_by_role("button", name=re.compile("^No data"))
    expect(silent.locator("strong")).to_have_text("2")
    silent.click()
    expect(listed).to_have_text(both)
    for query, found in (("cavit", one), ("no data", both), ("fault", one), ("unacknowledged", both)):
        page.get_by_role("searchbox").fill(query)
        expect(listed).to_have_text(found)

    fleet = page.request.get(f"{site.url}v1/assets?fault=cavitation").json()
    assert [asset["asset"] for asset in fleet["assets"]] == one
    assert (fleet["states"]["fault"], fleet["states"]["no_data"], fleet["blind"]["no_data"]) == (1, 1, 2)
    assert 'somwatch_assets{state="fault"} 1' in page.request.get(f"{site.url}metrics").text()


def test_dead_letters_are_retried_once_a_model_is_assigned_and_the_rest_dismissed(site, page, plant_model):
    other = plant_model.sensors[0] + "_b"
    noise = np.random.default_rng(0).normal(size=(300, 2))
    site.store.models.add(
        "other", train(noise, sensors=[other, "x"], settings={"map": {"shape": [3, 3]}}).to_bytes()
    )
    site.store.append([{"asset": "Oven 1", other: 0.1, "x": 0.2}])
    site.store.add_entries(DEFAULT_STREAM, [("data", "{<b>oops")])
    sent = wait_for(lambda: len(found := site.store.dead_letters.newest()) == 2 and found)
    page.set_viewport_size(PHONE)

    page.goto(f"{site.url}#/models")
    button(page, "Assign…").click()
    page.get_by_role("dialog").get_by_role("combobox").select_option("other")
    confirm(page, "Assign", **{"Asset or pattern": "Oven * "})  # as a phone's keyboard ends it
    expect(page.locator("#toast")).to_have_text("other now watches Oven *: 1 asset.")
    assignment = page.locator(".assignments tr", has_text="Oven *")
    expect(assignment).to_contain_text("other")
    serving(site.store, site.store.models.load("other")[0])

    page.goto(f"{site.url}#/sources")
    letters = page.locator(".letter")
    expect(letters).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    button(page, "Retry").click()  # only one has the button
    expect(letters).to_have_count(1)
    time = datetime.fromisoformat(scored(site.store, "Oven 1", 1).verdict["time"])
    assert time <= min(letter.at for letter in sent) + timedelta(milliseconds=1)
    page.get_by_text("What was sent").click()
    expect(letters.locator("code")).to_have_text("data {<b>oops")
    expect(page.locator("#warnings")).to_contain_text("dead letters")
    button(letters, "Dismiss…").click()
    confirm(page, "Dismiss")
    expect(letters).to_have_count(0)
    expect(page.locator("#warnings")).not_to_contain_text("dead letters")

    page.goto(f"{site.url}#/models")
    expect(assignment).to_contain_text("1 asset")
    wait_for(lambda: site.store.asset("Oven 1").silent)  # a live one is not left with a model that misfits
    button(assignment, "Remove…").click()
    confirm(page, "Remove")
    expect(assignment).to_have_count(0)
    button(page, "Assign…").click()
    confirm(page, "Assign", **{"Asset or pattern": "oven 1"})
    expect(page.locator("#toast")).to_contain_text("covers no asset yet")


def test_a_silent_asset_is_retired_with_its_alarm(site, page):
    site.publish(simulate(rows=1).recording, "Scrapped/1")
    wait_for(lambda: any(alarm.asset == "Scrapped/1" for alarm in site.store.alarms.open()))
    page.goto(f"{site.url}#/assets/Scrapped%2F1")
    button(page, "Retire…").click()
    confirm(page, "Retire", Reason="Sold")
    expect(page.locator("h1")).to_have_text("Fleet")
    wait_for(lambda: all(asset.asset != "Scrapped/1" for asset in site.store.assets()))
    page.goto(f"{site.url}#/alarms/journal?search=scrapped")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("etired.*Olga.*Sold"))


def test_long_names_leave_room_on_a_phone_and_going_back_finds_the_place(site, page):
    names = np.array([f"Unit {number}" for number in range(250)], dtype=object)
    values = np.repeat(simulate(rows=1).recording.values, 250, axis=0)
    site.publisher.send(names, SENSORS, values, np.full(250, LIVE_START))
    wait_for(lambda: site.store.asset("Unit 249").silent, ignore=(NotFound,))
    page.set_viewport_size(PHONE)
    page.goto(site.url)
    row = page.locator("tbody tr", has_text="Zinc pump")
    row.get_by_text("Cavitation").evaluate("node => node.textContent = 'Outboard_bearing_' .repeat(5)")
    assert row.get_by_role("link").bounding_box()["height"] < 30
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.locator("tbody th").last.scroll_into_view_if_needed()
    link = page.get_by_role("link", name="Unit 170")
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    top = link.bounding_box()["y"]
    link.click()
    expect(page.locator("h1")).to_have_text("Unit 170")
    page.go_back()
    expect(link).to_be_in_viewport()
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=row.bounding_box()["height"])
    assert not row.evaluate(
        "row => row.checkVisibility({contentVisibilityAuto: true})"
    )  # so it costs nothing


def test_a_report_is_downloaded_or_opened_with_its_style_and_a_refusal_is_shown(site, page, excuse):
    site.publish(simulate(rows=60).recording, "Mill <b>1</b>")
    scored(site.store, "Mill <b>1</b>", 60)
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}#/report")
    assert len({link.bounding_box()["y"] for link in page.locator(".bar nav a").all()}) == 1
    page.get_by_label("Assets").fill("Kiln*")
    button(page, "Download").click()
    expect(page.locator("form").get_by_role("alert")).to_contain_text("No asset matches 'Kiln*'")
    page.get_by_label("Assets").fill("Mill*")
    page.get_by_label("Period").select_option("dates")
    for day in ("First day", "Last day"):
        page.get_by_label(day).fill("2025-03-01")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert "<h1>Plant health, 1 Mar 2025</h1>" in download.value.path().read_text()

    page.goto(page.get_by_role("link", name="Open in a new tab").evaluate("link => link.href"))
    expect(page.locator(".assets td").first).to_have_text("Mill <b>1</b>")
    expect(page.locator(".tiles")).to_have_css("display", "grid")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    excuse("422")


def test_with_no_worker_and_then_no_service_the_fleet_stays_and_ages(site, page, excuse):
    site.publish(simulate(rows=5).recording, "Last one")
    scored(site.store, "Last one", 5)
    site.worker.stop()
    page.clock.install()
    page.goto(f"{site.url}#/?q=last+one")
    row = page.locator("tbody tr")
    expect(row.locator(".badge")).to_have_text("Not watched")
    expect(page.get_by_role("button", name=re.compile("^Not watched"))).to_be_visible()

    page.context.set_offline(True)
    expect(page.locator("#banner")).to_contain_text("No connection")
    page.get_by_role("link", name="Models").click()
    page.go_back()
    expect(row).to_contain_text("Last one")
    page.clock.fast_forward("30:00")
    expect(row).to_contain_text("30 min ago")
    page.close()
    excuse("net::ERR_")
