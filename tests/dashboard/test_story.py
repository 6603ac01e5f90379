"""The demo's story and the service's mishaps, as an operator sees them."""

import re
import signal
from itertools import islice

import pytest
from playwright.sync_api import expect

from somwatch_service.demo_plant import ASSETS, fleet, simulate
from tests.dashboard.site import running_site
from tests.store.plant import scored


@pytest.fixture
def demo_site(tmp_path, demo_model_path):
    with running_site(tmp_path, demo_model_path) as (site, _):
        yield site


def test_from_healthy_through_drift_alarm_acknowledgement_and_a_restart(demo_site, page, excuse):
    site, ticks = demo_site, fleet()

    def play(minutes):
        for tick in islice(ticks, minutes):
            site.publish(tick)

    page.goto(site.url)
    expect(page.get_by_text("No readings yet")).to_be_visible()
    play(30)
    rows = page.locator("tbody tr")
    expect(rows.locator("th")).to_have_text(list(ASSETS))
    expect(rows.locator(".badge")).to_have_text(["Normal"] * len(ASSETS))

    play(90)
    expect(rows.first).to_contain_text(re.compile(r"Drifting.*Pump 3.*Cavitation.*\d+%.*about \d"))
    scored(site.store, "Pump 3", 120)
    page.reload()  # its figures now hold still
    for shown in (rows.first.get_by_text(text).text_content() for text in ("%", "about")):
        page.get_by_role("searchbox").fill(shown)
        expect(rows.locator("th")).to_have_text(["Pump 3"])
    expect(page).to_have_title("(1) Fleet · somwatch")

    page.get_by_role("link", name="Pump 3").click()
    expect(page.get_by_text("120 readings")).to_be_visible()
    alarm = page.get_by_role("article")
    expect(alarm).to_contain_text(
        re.compile(r"Pump 3 is drifting toward cavitation, about \d+ \w+ away; suction pressure 1")
    )
    expect(page.locator(".region-name.lit")).to_have_text("Cavitation")
    expect(page.locator("figure", has_text="Drift toward cavitation")).to_contain_text("to go")
    expect(page.locator("figure", has_text="Suction pressure")).to_contain_text(re.compile("bar, expected 1"))

    play(100)
    expect(page.locator(".heading .badge")).to_have_text("Fault: cavitation")
    expect(page.get_by_text("220 readings")).to_be_visible()
    latest_unit = site.store.asset("Pump 3").verdict["bmu"]
    expect(page.locator(".marker")).to_have_attribute("data-at", str(latest_unit))
    expect(alarm).to_have_count(1)
    expect(alarm).to_contain_text("Check the suction strainer")

    page.get_by_role("button", name="Olga").click()
    page.get_by_label("Your name").fill("Ada")
    page.keyboard.press("Enter")
    alarm.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(alarm).to_contain_text("Acknowledged by Ada")
    expect(page).to_have_title("Pump 3 · somwatch")

    site.stop()
    expect(page.locator("#banner")).to_contain_text("No connection to somwatch")
    expect(page).to_have_title(re.compile("OFFLINE"))
    play(10)
    site.start()
    expect(page.get_by_text("230 readings")).to_be_visible()
    expect(page.locator("#banner")).to_be_hidden()
    expect(alarm).to_contain_text("Acknowledged by Ada")
    excuse("net::ERR_")


def test_a_silent_feed_and_a_hung_redis_are_plain_to_see(tmp_path, plant_model_path, page, excuse):
    with running_site(tmp_path, plant_model_path, no_data_after_s=1) as (site, redis):
        site.publish(simulate(rows=30).recording, "Fan")
        page.goto(f"{site.url}#/assets/Fan")
        expect(page.get_by_text("Fan is not being watched: no readings are arriving")).to_be_visible()
        expect(page.locator(".heading .badge")).to_have_text("No data")
        expect(page.locator(".outdated .map")).to_be_visible()

        redis.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#banner")).to_be_visible()
            expect(page.locator("body")).to_have_class("stale")
        finally:
            redis.send_signal(signal.SIGCONT)
        expect(page.locator("#banner")).to_be_hidden()
        page.close()  # stops the polling before the service goes
    excuse("503")


def test_tokens_are_asked_for_and_limit_what_can_be_done(tmp_path, plant_model_path, page, excuse):
    tokens = {"read_token": "reader-0123456789", "operate_token": "operator-0123456789"}

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("dialog").get_by_role("button", name="Sign in").click()

    with running_site(tmp_path, plant_model_path, **tokens) as (site, _):
        site.break_down("Pump 7", "seal_leak")
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{site.url}#/alarms")
        sign_in("not-the-right-token")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("That token is not")
        expect(page.get_by_text("No open alarms")).to_be_hidden()

        sign_in(tokens["read_token"])
        alarm = page.get_by_role("article").filter(has_text="has seal leak")
        acknowledge = alarm.get_by_role("button", name="Acknowledge", exact=True)
        expect(acknowledge).to_be_disabled()
        page.reload()
        page.get_by_role("button", name="Olga · read").click()
        sign_in(tokens["operate_token"])
        acknowledge.click()
        expect(alarm).to_contain_text("Acknowledged")
        assert page.evaluate("localStorage.getItem('somwatch.token')") is None
        assert not any("0123456789" in address for address in addresses)

        page.get_by_role("button", name="Olga · operate").click()
        page.get_by_label("Stay signed in").check()
        sign_in("")
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert page.evaluate("localStorage.getItem('somwatch.token')") == tokens["operate_token"]

        page.get_by_role("link", name="Fleet").click()
        page.get_by_role("button", name="Olga · operate").click()
        page.go_back()
        expect(page.get_by_role("dialog")).to_have_count(0)

        page.get_by_role("button", name="Olga · operate").click()
        expect(page.get_by_label("Stay signed in")).to_be_checked()
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("#banner")).to_contain_text("Not signed in")
        expect(page.get_by_role("article")).to_have_count(0)
        expect(page.get_by_label("Your name")).to_be_empty()

        page.goto(f"{site.url}docs")
        page.get_by_text("/v1/classify", exact=True).click()
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill(tokens["read_token"])
        page.locator(".modal-ux .authorize").click()
        page.locator(".modal-ux .btn-done").click()
        expect(page.locator(".opblock.is-open")).to_contain_text("suction_pressure")
        for name in ("Try it out", "Execute"):
            page.get_by_role("button", name=name).click()
        expect(page.locator(".live-responses-table")).to_contain_text('"state": "normal"')
        page.close()
    excuse("401")
