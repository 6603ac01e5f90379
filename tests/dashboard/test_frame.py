"""What surrounds the views, on a service with tokens: its notices, its ages, and the report's own tab."""

import re
import time

from playwright.sync_api import expect

from tests.dashboard.site import running_site
from tests.delivery.plant import raise_alarms, serving
from tests.pager import running_pager

TOKEN = "reader-0123456789"


def test_a_banner_moves_no_card_ages_grow_offline_and_a_token_opens_the_report(
    tmp_path, plant_model_path, page, excuse
):
    page.add_init_script(f"if (!opener) sessionStorage.setItem('somwatch.token', '{TOKEN}')")
    with (
        running_site(tmp_path, plant_model_path, read_token=TOKEN) as (site, _),
        running_pager() as pager,
        serving(site.store, webhooks=pager.url),
    ):
        raise_alarms(site.store, "Pump")
        page.goto(f"{site.url}#/report")
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Open in a new tab").click()
        expect(opened.value.locator("h1")).to_contain_text("Plant health")
        expect(opened.value.locator("table").first).to_have_css("border-collapse", "collapse")
        opened.value.close()

        page.goto(f"{site.url}#/alarms")
        card = page.get_by_role("article")
        place = card.bounding_box()
        expect(page.get_by_label("Select all")).to_be_hidden()
        page.goto(f"{site.url}#/alarms/receivers")
        expect(page.locator(".age")).to_have_text(re.compile("just now|s ago"))
        page.context.set_offline(True)
        expect(page.locator("#banner")).to_be_in_viewport(ratio=0.99)
        page.clock.set_system_time(time.time() + 1200)
        expect(page.locator(".age")).to_contain_text("min ago")

        page.context.set_offline(False)
        page.route("**/v1/status", lambda route: route.abort())
        page.goto(f"{site.url}#/alarms")
        assert card.bounding_box() == place
        expect(page.locator("#banner")).to_be_visible()
        page.close()
    excuse("ERR_")
