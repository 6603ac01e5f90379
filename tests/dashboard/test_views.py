"""Each view, on one service. Every test brings its own asset."""

import re
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from somwatch.som import Lattice
from somwatch_service.delivery import courier
from somwatch_service.demo_plant import LIVE_START, SENSORS, simulate
from somwatch_service.store import SourceState, SourceStatus
from tests.delivery.plant import raise_alarms, serving
from tests.feeds import skid_run
from tests.pager import running_pager
from tests.servers import wait_for


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def confirm(page, name, **fields):
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label).fill(text)
    button(dialog, name).click()
    expect(dialog).to_have_count(0)


def open_alarm_list(site, page, asset, fault):
    site.break_down(asset, fault)
    # A card that arrives or changes on an open page refuses presses for a moment.
    wait_for(lambda: any(each.asset == asset and each.readings >= 140 for each in site.store.assets()))
    page.goto(f"{site.url}#/alarms?asset={quote(asset, safe='')}")
    alarm = page.get_by_role("article").filter(has_text=f"has {fault.replace('_', ' ')}")
    expect(alarm).to_be_visible()
    return alarm


def test_every_action_on_an_alarm_can_be_undone_and_is_in_the_journal(site, page):
    alarm = open_alarm_list(site, page, "Mixer", "bearing_wear")
    state = alarm.locator(".standing strong")

    expect(button(alarm, "Acknowledge")).to_be_enabled()  # a click waits for that, but a key does not
    button(alarm, "Acknowledge").press("Enter")
    expect(state).to_have_text("Acknowledged by Olga")
    expect(button(alarm, "Acknowledge")).to_be_focused()
    expect(button(alarm, "Undo acknowledgement")).to_be_enabled()
    button(alarm, "Undo acknowledgement").press("Enter")
    expect(state).to_have_text("Unacknowledged")

    button(alarm, "Shelve…").click()
    button(page.get_by_role("dialog"), "Shelve").click()
    expect(page.locator("dialog input:invalid")).to_have_count(1)  # a reason is required
    confirm(page, "Shelve", Reason="Fitter is on the way")
    expect(alarm).to_contain_text(re.compile("Shelved.* until .*Fitter is on the way"))
    button(alarm, "Unshelve").click()

    button(alarm, "Take out of service…").click()
    confirm(page, "Take out of service", Reason="Overhaul")
    expect(state).to_contain_text("Out of service")
    button(alarm, "Return to service").click()
    expect(state).to_have_text("Unacknowledged")

    page.get_by_role("link", name="Journal").click()
    done = [
        "Returned to service",
        "Taken out of service",
        "Unshelved",
        "Shelved",
        "undone",
        "Acknowledged",
        "Raised",
    ]
    expect(page.locator("tbody strong")).to_contain_text(done)
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    assert "Fitter is on the way" in download.value.path().read_text()

    page.get_by_role("link", name="Performance").click()
    expect(page.locator("section", has_text="Most frequent")).to_contain_text("Mixer")


def test_a_shelf_confirmed_after_a_colleague_acted_is_refused(site, page, excuse):
    alarm = open_alarm_list(site, page, "Blender", "bearing_wear")
    button(alarm, "Shelve…").click()
    [stored] = page.request.get(f"{site.url}v1/alarms?asset=Blender&kind=fault").json()["alarms"]
    page.request.post(f"{site.url}v1/alarms/{stored['id']}/ack", data={"by": "Ben"})
    expect(alarm).to_contain_text("Acknowledged by Ben")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Reason").fill("Known")
    button(dialog, "Shelve").click()
    expect(dialog).to_contain_text("Ben acknowledged it")
    expect(alarm).to_contain_text("Acknowledged by Ben")
    excuse("409")


def test_typing_just_after_following_a_link_does_not_undo_it(site, page):
    open_alarm_list(site, page, "Agitator", "cavitation")
    # In one task, since on a busy machine input can run ahead of the events that a click has queued.
    page.evaluate("""() => {
        document.querySelector('a[href^="#/alarms/journal"]').click();
        const filter = document.querySelector("input[type=search]");
        filter.value = "Agitator";
        filter.dispatchEvent(new Event("input"));
    }""")
    assert page.evaluate("location.hash") == "#/alarms/journal?asset=Agitator&search=Agitator"
    expect(page.locator("tbody strong")).to_contain_text(["Raised"])


def test_the_map_has_layers_in_the_url_and_explains_a_unit(site, page, plant_model):
    site.publish(simulate(rows=40).recording, "Blower")
    page.goto(f"{site.url}#/assets/Blower")
    names = {label.replace("_", " ").capitalize() for label in plant_model.unit_labels}
    expect(page.locator(".region-name")).to_have_count(len(names))
    assert set(page.locator(".region-name").all_text_contents()) == names

    for layer, caption in (("Differences", "a sharp change"), ("Experience", "most often in training")):
        button(page, layer).click()
        expect(page.locator(".map-meaning")).to_contain_text(caption)
    page.get_by_label("Shade by one sensor").select_option(label="vibration")
    page.get_by_label("Sensor to chart first").select_option(label="tank level")
    page.reload()
    expect(page.locator(".map-panel")).to_contain_text(re.compile("in which vibration is high.*mm/s"))
    expect(page.locator("figure h3").nth(2)).to_have_text("Tank level")

    vibration = plant_model.unit_values[:, SENSORS.index("vibration")]
    unit = int(np.nanargmax(vibration))
    cell = page.locator(f"[data-unit='{unit}']")
    assert cell.evaluate("cell => cell.style.getPropertyValue('--shade')") == "100%"
    cell.hover()
    card = page.locator(".unit-card")
    expect(card).to_contain_text(
        re.compile(f"Bearing wear.*in training.*vibration{vibration[unit]:.2f} mm/s")
    )
    page.get_by_role("application", name="Map").press("ArrowLeft" if unit else "ArrowRight")
    expect(card).to_have_attribute("data-of", str(abs(unit - 1)))


@pytest.mark.parametrize(("kind", "shape"), [("hex", (11, 7)), ("hex", (9,)), ("rect", (4, 6))])
def test_cells_touch_exactly_their_neighbours_on_the_lattice(site, page, kind, shape):
    page.goto(site.url)
    touching = page.evaluate(
        """async (map) => (await import("/static/map/geometry.js")).layOut(map).sides.map(
            (cell) => cell.map((side) => side.across).filter((unit) => unit !== undefined))""",
        {"kind": kind, "shape": shape},
    )
    assert [sorted(units) for units in touching] == [
        units.tolist() for units in Lattice(shape, kind).neighbours
    ]


def test_an_alarm_is_taught_compared_activated_and_rolled_back_and_names_stay_text(site, page):
    asset, fault = "<img src=x> line/2?a=1#b 50%", "<b>jam</b>"
    open_alarm_list(site, page, asset, "motor_overheating").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(f"{asset}: Motor overheating")
    expect(page.locator("figure", has_text="Winding temp")).to_contain_text("°C, expected")

    button(page, "Teach as a fault…").click()
    confirm(page, "Teach", **{"Name of the fault": fault})
    expect(page.locator("h1")).to_have_text("default, version 2")
    expect(page.locator("section", has_text="Compared with")).to_contain_text(f"Newly known{fault}")
    expect(page.locator("main img, main b")).to_have_count(0)
    assert site.store.models.load()[0].version == 1

    button(page, "Activate…").click()
    confirm(page, "Activate")
    expect(page.locator(".heading .chip")).to_have_text("Active")
    page.get_by_role("link", name="Models").click()
    button(page, "Roll back…").click()
    confirm(page, "Roll back")
    expect(page.get_by_role("row").filter(has=page.locator(".chip"))).to_contain_text("Version 1")

    page.get_by_role("link", name="Fleet").click()
    page.get_by_role("link", name=asset).click()
    expect(page.locator("h1")).to_have_text(asset)
    expect(page.get_by_text("140 readings")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


def test_a_bad_model_file_is_refused_in_the_dialog_and_a_good_one_is_shown(
    site, page, plant_model_path, excuse
):
    page.goto(f"{site.url}#/models")
    button(page, "Upload…").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Model file").set_input_files({"name": "a.som", "mimeType": "", "buffer": b"junk"})
    button(dialog, "Upload").click()
    expect(dialog.get_by_role("alert")).to_contain_text("model")
    dialog.get_by_label("Model file").set_input_files(plant_model_path)
    confirm(page, "Upload", **{"Model name": "spare"})
    expect(page.locator("h1")).to_have_text("spare, version 1")
    expect(page.get_by_text("Check the suction strainer")).to_be_visible()
    site.store.models.remove("spare")
    page.goto(site.url)
    excuse("422", "404")


def test_a_thousand_assets_are_listed_worst_first_and_searchable(site, page):
    names = np.array([f"Unit {number}" for number in range(1000)], dtype=object)
    reading = simulate(rows=1).recording.values
    site.publisher.send(names, SENSORS, np.repeat(reading, 1000, axis=0), np.full(1000, LIVE_START))
    site.break_down("Unit 1000", "cavitation")
    page.goto(site.url)
    expect(page.locator("tbody tr").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("unit")
    listed = page.locator("tbody th")
    expect(page.get_by_text(re.compile(r"^1,001 (of|assets)"))).to_be_visible()
    expect(listed.nth(0)).to_have_text("Unit 1000")
    expect(listed.nth(11)).to_have_text("Unit 10")
    listed.last.scroll_into_view_if_needed()
    expect(listed.nth(150)).to_have_text("Unit 149")

    page.get_by_role("searchbox").fill("unit 999")
    page.reload()
    expect(listed).to_have_text(["Unit 999"])
    page.get_by_role("searchbox").fill("unit")
    page.get_by_role("button", name=re.compile("^Fault")).click()
    expect(listed).to_have_text(["Unit 1000"])


def test_every_view_fits_a_phone(site, page):
    asset = "North_works_cooling_water_circulation_pump_P_1042_B"
    page.set_viewport_size({"width": 360, "height": 740})
    evidence = open_alarm_list(site, page, asset, "seal_leak").get_by_role("link").get_attribute("href")
    lists = ["", "alarms/history", "alarms/journal", "performance", "models", "models/default/1"]
    for view in [evidence, f"#/assets/{asset}", *(f"#/{name}" for name in lists)]:
        before = page.locator("main > .stack").element_handle()
        page.goto(site.url + view)
        before.wait_for_element_state("hidden")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view


def test_the_theme_follows_the_system_until_one_is_chosen(site, page):
    light, dark = "rgb(238, 240, 242)", "rgb(18, 21, 24)"
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("body")).to_have_css("background-color", dark)
    button(page, "Switch to the light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_an_unknown_address_says_so_and_a_new_asset_appears_by_itself(site, page, excuse):
    page.goto(f"{site.url}#/nowhere/%")
    expect(page.locator("h1")).to_have_text("No such page")
    page.goto(f"{site.url}#/assets/Latecomer")
    expect(page.locator("main > .empty")).to_contain_text("Latecomer")
    expect(page.locator("#banner")).to_be_hidden()
    site.publish(simulate(rows=5).recording, "Latecomer")
    expect(page.get_by_text("5 readings")).to_be_visible()
    excuse("404")


def test_sources_come_worst_first_as_text_and_a_stopped_one_can_be_forgotten(site, page):
    name, mistake = "<i>PLC</i> a/#", "The model has no sensor '<b>flw</b>'."
    well = SourceStatus("A broker", "mqtt", "mqtt://broker:1883", "file", "id", SourceState.CONNECTED)
    ill = replace(well, name=name, kind="opcua", mistakes=(mistake,))
    page.goto(f"{site.url}#/sources")
    expect(page.get_by_text("No bridge has run")).to_be_visible()
    site.store.sources.report([well, ill])
    panels = page.locator("section.source")
    expect(panels.get_by_role("heading")).to_have_text([name, well.name])
    expect(panels.first).to_contain_text(mistake)

    site.store.sources.report([replace(source, state=SourceState.STOPPED) for source in (well, ill)])
    for source in ill, well:
        button(panels.filter(has_text=source.name), "Forget…").click()
        confirm(page, "Forget")
    expect(panels).to_have_count(0)
    assert site.store.health().sources == ()


def test_what_a_receiver_refused_shows_until_it_is_resent(site, page, monkeypatch):
    monkeypatch.setattr(courier, "REFUSED_TRIES", 1)
    monkeypatch.setattr(courier, "RETRY_S", (3600, 3600))
    with running_pager() as pager, serving(site.store, webhooks=pager.url):
        pager.answer = lambda event: 422 if event["alarm"]["asset"] == "Odd one" else 200
        raise_alarms(site.store, "Odd one")
        page.goto(f"{site.url}#/alarms/receivers")
        panel = page.locator("section.panel")
        expect(panel).to_contain_text("1 change set aside: HTTP 422.")
        expect(page.locator("#warnings")).to_contain_text("set aside")
        pager.answer = lambda _: 200
        button(panel, "Resend").click()
        expect(panel).to_contain_text("Up to date")


def test_an_asset_shows_its_rate_and_names_that_match_nothing(page, site):
    run = skid_run(None, 30)
    site.publish(replace(run, times=run.times[0] + (run.times - run.times[0]) / 10), "Quick")
    site.store.append([{"asset": "Mistyped", "<b>flw</b>": 1, "spd": 2}])
    wait_for(lambda: {"Quick", "Mistyped"} <= {asset.asset for asset in site.store.assets()})
    page.goto(f"{site.url}#/assets/Quick")
    expect(
        page.get_by_text("A reading comes every 6 s, and the model learned from one every 60 s.")
    ).to_be_visible()
    page.goto(f"{site.url}#/assets/Mistyped")
    expect(page.locator("p.silence")).to_contain_text("no sensors of its model: <b>flw</b>, spd.")
