"""Floods and shifts, on one service. Every test brings its own assets, whose alarms need no detector."""

import re
from datetime import date, timedelta
from functools import partial

from playwright.sync_api import expect

from somwatch.alarms import Action, AlarmCondition, Kind
from somwatch_service.demo_plant import simulate
from somwatch_service.store import DEFAULT_STREAM
from tests.api import test_floods
from tests.dashboard.test_views import button, confirm
from tests.delivery.plant import CAVITATION, SILENCE
from tests.servers import wait_for
from tests.store.plant import scored

PHONE = {"width": 375, "height": 740}
DRIFT = AlarmCondition(kind=Kind.DRIFT, fault="cavitation")
happen = partial(test_floods.happen, stream=DEFAULT_STREAM)


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def states(site, alarms):
    return [site.store.alarms.get(alarm.id).state for alarm in alarms]


def test_a_silent_feed_is_one_card_below_a_fault_and_acts_only_on_what_it_showed(site, page):
    happen(site.store, CAVITATION, "Feed pump", "Feed cleared")
    happen(site.store, None, "Feed cleared")
    silent = happen(site.store, SILENCE, *(f"Feed {number}" for number in range(120)))
    page.goto(f"{site.url}#/alarms?search=feed")
    expect(page.locator(".sentence")).to_contain_text(["Feed pump has", "120 assets have no data", "Cleared"])
    expect(page.locator("#unacknowledged")).to_have_text(str(site.store.alarms.counts().awaiting))

    group = card(page, "assets have no data")
    group.hover()
    late = happen(site.store, SILENCE, "Feed late")
    expect(page.locator(".news")).to_contain_text(re.compile("1 new alarm.*Feed late"))
    button(group, "Acknowledge all…").click()
    listed = page.get_by_label("The alarms").inner_text()
    assert sorted(re.findall(r"Feed \w+", listed)) == sorted(alarm.asset for alarm in silent)
    site.store.alarms.act(silent[7].id, Action.SHELVE, "Ben", "cable", 600)
    confirm(page, "Acknowledge")
    expect(page.locator("#toast")).to_contain_text(re.compile("119 alarms, but not for 1. Feed 7: .*Ben"))
    expect(group).to_contain_text(re.compile("1 unacknowledged; 119 acknowledged.*Feed late and 119 more"))
    assert states(site, late) == ["unacknowledged"]

    group.get_by_role("link", name="Show each").click()
    expect(page.get_by_role("article")).to_have_count(100)


def test_nothing_moves_or_changes_meaning_under_the_pointer(site, page):
    alarms = happen(site.store, DRIFT, "Still 1", "Still 2", "Still 3", "Still 4")
    happen(site.store, None, "Still 4")
    page.goto(f"{site.url}#/alarms?search=still")
    expect(page.get_by_role("article")).to_have_count(4)
    buttons = [button(card(page, alarm.asset), "Acknowledge") for alarm in alarms]
    places = [middle(each) for each in buttons]

    page.mouse.move(*places[0])
    new = happen(site.store, CAVITATION, "Still new")
    site.store.alarms.act(alarms[0].id, Action.ACK, "Ben", "a long story " * 40)
    expect(page.locator(".news")).to_contain_text(re.compile("1 new alarm.*Still new has cavitation"))
    expect(card(page, "Still 1")).to_contain_text("Acknowledged by Ben")
    for place in (places[0], places[3], places[3], places[1]):
        page.mouse.click(*place)
    expect(card(page, "Still 4")).to_contain_text("Closed, acknowledged by Olga")
    expect(card(page, "Still 2")).to_contain_text("Acknowledged by Olga")

    page.mouse.move(*places[2])
    happen(site.store, CAVITATION, "Still 3")
    expect(card(page, "Still 3")).to_contain_text("Fault, raised")
    expect(page.locator(".news")).to_contain_text("2 new alarms")
    page.mouse.click(*places[2])
    expect(page.locator("#toast")).to_contain_text("has just changed")
    assert [middle(each) for each in buttons] == places
    done = ["acknowledged", "acknowledged", "unacknowledged", "normal", "unacknowledged"]
    assert states(site, alarms + new) == done
    assert len(site.store.events.page(search="still, olga").items) == 2

    buttons[2].click()
    expect(card(page, "Still 3")).to_contain_text("Acknowledged by Olga")
    page.locator(".news button").click()
    expect(page.locator(".sentence")).to_have_count(4)
    expect(card(page, "Still new")).to_be_visible()


def test_the_keyboard_holds_an_assets_alarms_still_until_it_leaves_them(site, page):
    site.publish(simulate(rows=5).recording, "Keyed")
    scored(site.store, "Keyed", 5)
    (drift,) = happen(site.store, DRIFT, "Keyed")
    page.goto(f"{site.url}#/assets/Keyed")
    acknowledge = button(card(page, "cavitation"), "Acknowledge")
    acknowledge.focus()
    place = middle(acknowledge)
    site.store.alarms.act(drift.id, Action.ACK, "Ben")
    happen(site.store, (DRIFT, SILENCE), "Keyed")
    expect(page.locator(".news")).to_contain_text("1 new alarm")
    page.keyboard.press("Enter")
    expect(acknowledge).to_be_focused()
    assert middle(acknowledge) == place
    acknowledge.blur()
    expect(page.get_by_role("article")).to_have_count(2)
    assert site.store.events.page(search="keyed, olga").items == []


def test_on_a_phone_a_tap_on_a_card_that_has_just_moved_does_nothing_and_many_are_shelved(site, browser):
    long = "Phone_north_works_cooling_water_circulation_pump_P_1042_B"
    alarms = happen(site.store, DRIFT, long, "Phone 2")
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        page.goto(f"{site.url}#/alarms?search=phone")
        expect(page.get_by_role("article")).to_have_count(2)
        # From within the page, since on a busy machine a tap from outside could be seconds late.
        page.evaluate("""() => new MutationObserver((_, observer) => {
            observer.disconnect();
            document.querySelector("article .primary").click();
        }).observe(document.querySelector(".alarms"), {childList: true})""")
        new = happen(site.store, CAVITATION, "Phone new")
        expect(page.locator("#toast")).to_contain_text("has just changed or moved")

        for alarm in alarms:
            card(page, alarm.asset).get_by_role("checkbox").tap()
        button(page.get_by_label("Selected alarms"), "Shelve…").tap()
        page.get_by_label("Your name").fill("Annabel")
        button(page, "Continue").tap()
        expect(page.get_by_role("dialog")).to_contain_text("Shelve: 2 alarms")
        confirm(page, "Shelve", Reason="Washdown")
        expect(card(page, "Shelved by Annabel")).to_have_count(2)
        assert states(site, new) == ["unacknowledged"]

        name = page.locator("#operator span")
        assert name.evaluate("name => name.clientWidth > 40 && name.scrollWidth <= name.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert card(page, long).locator(".says").bounding_box()["width"] > 250


def test_notes_and_outcomes_are_found_again_in_history_journal_and_export(site, page, excuse):
    (alarm, _) = happen(site.store, CAVITATION, "Kühler 1", "Other")
    site.store.alarms.act(alarm.id, Action.ACK, "Ana")
    happen(site.store, None, "Kühler 1")
    page.goto(f"{site.url}#/alarms/history")
    page.get_by_role("searchbox").fill("ÜHL")
    page.get_by_label("From").fill(str(date.today() - timedelta(days=1)))
    expect(page.get_by_role("article")).to_contain_text(["Closed, acknowledged by Ana"])
    expect(page.get_by_role("article")).to_have_count(1)
    button(page, "Note, outcome…").click()
    page.get_by_label("It turned out to be").select_option("false")
    confirm(page, "Save", Note="<b>Loose</b> cable")
    expect(page.get_by_role("article")).to_contain_text(re.compile("false alarm.*Olga: <b>Loose</b> cable"))

    page.get_by_role("link", name="Journal").click()
    done = ["Note", "Outcome: false alarm", "Cleared", "Acknowledged", "Raised"]
    expect(page.locator("tbody strong")).to_have_text(done)
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    text = download.value.path().read_text("utf-8")
    assert re.match(r"\ufeffat .*\n\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,note,Olga,.*Kühler 1", text)
    page.get_by_label("To", exact=True).fill(str(date.today() - timedelta(days=1)))
    expect(page.get_by_text("Nothing is recorded")).to_be_visible()
    page.get_by_role("link", name="History").click()
    expect(page.get_by_text("No alarm matches")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("ÜHL")
    page.goto(f"{site.url}#/alarms/{alarm.id}")
    expect(page.locator(".notes")).to_contain_text(re.compile("Olga.*<b>Loose</b> cable"))
    expect(page.get_by_text("has no evidence")).to_be_visible()
    excuse("404")


def test_the_sound_is_off_until_chosen_and_then_marks_a_new_alarm_and_a_lost_service(site, page, excuse):
    page.clock.install()
    page.add_init_script("window.tones = 0; OscillatorNode.prototype.start = () => tones++;")
    page.add_init_script("OscillatorNode.prototype.stop = () => {};")
    happen(site.store, DRIFT, "Quiet")
    page.goto(site.url)
    expect(page.locator("#unacknowledged")).to_be_visible()
    assert page.evaluate("tones") == 0
    button(page, "Alarm sound").click()
    expect(button(page, "Alarm sound")).to_have_attribute("aria-pressed", "true")
    page.evaluate("tones = 0")
    happen(site.store, DRIFT, "Loud")
    page.clock.fast_forward(5000)
    wait_for(lambda: page.evaluate("tones"))

    page.context.set_offline(True)
    expect(page).to_have_title(re.compile("OFFLINE"))
    expect(page.locator("#banner")).to_contain_text("No connection")
    page.evaluate("tones = 0")
    wait_for(lambda: page.clock.fast_forward(30_000) or page.evaluate("tones"))
    excuse("ERR_INTERNET_DISCONNECTED")
