"""The trend of an asset whose clock was set back, and followed."""

from dataclasses import replace

import numpy as np
import pytest

from somwatch.detection.verdicts import iso_time
from tests.api.test_trends import DAY, START, assert_shows, pump, trend
from tests.servers import wait_for
from tests.store.plant import send


def test_both_passes_are_shown_and_their_time_is_watched_once(client, store, worker):
    run = pump(3000)
    run = replace(run, times=np.r_[run.times[:2000], run.times[500:1500]])
    send(store, "pump", run)

    def followed():
        verdict = client.get("/v1/assets/pump").json().get("verdict") or {}
        asset = next(iter(store.assets()), None)
        done = asset and asset.readings + asset.past == len(run)
        return done and verdict.get("time") == iso_time(run.times[-1]) and not verdict.get("past")

    wait_for(followed, "the clock to be followed")
    found = trend(client, "pump", START, START + 2 * DAY, sensor="vibration", points=48)
    assert_shows(found, run)
    assert sum(found["seconds"]["not_watched"]) == pytest.approx(2 * DAY - 2000 * 60, abs=61)
    assert client.get("/v1/assets/pump/trend").json()["time"][-1] == iso_time(run.times[-5])
