"""How soon a reading and a month of them are on the screen, and how the fleet view copes with many assets.

Needs Chromium and a Redis server on PATH. There is no peer, so each figure stands beside its limit.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.rest import model_file, plant
from tests.dashboard.site import Site, running_site
from tests.servers import CHROMIUM, require
from tests.store.plant import scored

Row = tuple[str, float, float]  # the work, its time and its limit in ms

SCREEN_LIMIT_MS = 1000
MONTH_LIMIT_MS = 200
RESPONSE_LIMIT_MS = 100  # below this a response feels immediate
FRAME_LIMIT_MS = 50  # what browsers count as a long frame

_SHOWS = "text => document.querySelector('main').textContent.includes(text)"
_CHOOSE_RANGE = """async (label) => {
    const [note, start] = [document.querySelector(".chart-note"), performance.now()];
    const before = note.textContent; // it says how long a point is, which differs for each range
    [...document.querySelectorAll(".trend-tools button")].find((one) => one.textContent === label).click();
    while (note.textContent === before) await new Promise(requestAnimationFrame);
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
}"""
_SEARCH = """async (text) => {
    const [box, start] = [document.querySelector("input[type=search]"), performance.now()];
    box.value = text;
    box.dispatchEvent(new Event("input"));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - start;
}"""
_SCROLL = """async (frames) => {
    const times = [];
    while (times.length <= frames) {
        times.push(await new Promise(requestAnimationFrame));
        scrollBy(0, 80);
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def until_shown(page: Page, text: str, since: float) -> float:
    page.wait_for_function(_SHOWS, arg=text, polling="raf")
    return 1000 * (time.perf_counter() - since)


def reading_to_screen(site: Site, page: Page, sensors: int, readings: int) -> Iterator[Row]:
    lead_in = 200  # rows, so that the charts are full
    run = plant(sensors, lead_in + readings, fault=0, seed=1)
    site.publisher.send("Pump", run.sensors, run.values[:lead_in], run.times[:lead_in])
    page.goto(f"{site.url}#/assets/Pump")
    until_shown(page, f"{lead_in} readings", 0)
    pauses = random.Random(0)
    delays = []
    for row in range(lead_in, len(run)):
        page.wait_for_timeout(pauses.uniform(0, 500))  # at any phase of the page's polling
        sent = time.perf_counter()
        site.publisher.send("Pump", run.sensors, run.values[row : row + 1], run.times[row : row + 1])
        delays.append(until_shown(page, f"{row + 1} readings", sent))
    yield "Reading to screen, median", float(np.median(delays)), SCREEN_LIMIT_MS
    yield f"Reading to screen, worst of {readings}", max(delays), SCREEN_LIMIT_MS


def month_to_screen(site: Site, page: Page, sensors: int, days: int, repeats: int) -> Iterator[Row]:
    run = plant(sensors, days * 1440, seed=1)
    for start in range(0, len(run), 1440):
        site.publish(run.take(slice(start, start + 1440)), "Fan")
        scored(site.store, "Fan", start + 1440)
    page.goto(f"{site.url}#/assets/Fan")
    until_shown(page, "Each point is one reading", 0)
    times = []
    for _ in range(repeats):
        times.append(page.evaluate(_CHOOSE_RANGE, "30 d"))
        page.evaluate(_CHOOSE_RANGE, "Live")
    yield f"Show a month, from the click: median of {repeats}", float(np.median(times)), MONTH_LIMIT_MS


def large_fleet(site: Site, page: Page, sensors: int, assets: int, frames: int) -> Iterator[Row]:
    # With the pump and the fan of the other measurements, these make up the number.
    names = np.array([f"Unit {number}" for number in range(2, assets)], dtype=object)
    run = plant(sensors, 10, seed=1)
    for values, when in zip(run.values, run.times, strict=True):
        site.publisher.send(names, run.sensors, np.tile(values, (len(names), 1)), np.full(len(names), when))
    total = f"{assets:,} assets"
    page.goto(site.url)
    until_shown(page, total, 0)

    opened = time.perf_counter()
    page.reload(wait_until="commit")
    page.wait_for_selector("main")
    yield f"Fleet of {total}: load the page", until_shown(page, total, opened), SCREEN_LIMIT_MS
    searches = [page.evaluate(_SEARCH, text) for text in ("u", "unit 9", "unit 99", "unit", "7", "")]
    yield f"Fleet of {total}: slowest search", max(searches), RESPONSE_LIMIT_MS
    slow_frame = float(np.percentile(page.evaluate(_SCROLL, frames), 99))
    yield f"Fleet of {total}: frame while scrolling, 99th percentile", slow_frame, FRAME_LIMIT_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    readings, days, assets, frames = (3, 1, 120, 20) if parser.parse_args().quick else (25, 30, 1000, 600)

    print("| Work | Sensors | somwatch | Limit |\n|---|---|---|---|")
    for sensors in (8, 52, 300):
        with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
            model = Path(folder) / "plant.som"
            model.write_bytes(model_file(sensors))
            with running_site(Path(folder), model) as (site, _):
                page = playwright.chromium.launch(executable_path=require(*CHROMIUM)).new_page()
                rows = [
                    *reading_to_screen(site, page, sensors, readings),
                    *month_to_screen(site, page, sensors, days, readings),
                    *large_fleet(site, page, sensors, assets, frames),
                ]
        for work, taken_ms, limit_ms in rows:
            print(f"| {work} | {sensors} | {taken_ms:.0f} ms | {limit_ms} ms |", flush=True)


if __name__ == "__main__":
    main()
