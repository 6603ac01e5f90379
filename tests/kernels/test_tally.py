"""The worker's count of each asset's rows, and its notice of changed conditions."""

from collections import deque

import numpy as np

from somwatch.detection.verdicts import Reason
from somwatch_service.store.trails import FIGURES
from somwatch_service.worker import tally
from tests.kernels.steps import KernelTally

ASSETS, SENSORS, RING, STALE_S = 3, 4, 5, 0.5


class Asset:
    def __init__(self):
        self.readings = self.skipped = self.due = self.last_row = self.live_at = self.past = (
            self.past_alarm
        ) = 0
        self.heard, self.silent = 0.0, False
        self.standing = 0  # None while it is unconfirmed
        self.recent = deque(maxlen=RING)

    def take(self, row, number, now):
        """Whether the row needs attention, and whether that is because the conditions changed."""
        if row["reason"] in (Reason.REPEATED, Reason.LATE):
            self.skipped += 1
            return False, False
        if row["reason"] != Reason.NO_USABLE_SENSOR:
            self.heard, self.silent = now, False
        past_changed = row["past_alarm"] != self.past_alarm and not self.silent
        if past_changed:
            self.past_alarm = row["past_alarm"]
        if row["past"]:
            self.skipped, self.past = self.skipped + 1, self.past + 1
            if past_changed or row["past_alarm"] or now - self.live_at > STALE_S:
                self.last_row = number
            return past_changed, past_changed
        self.readings, self.last_row, self.live_at = self.readings + 1, number, now
        self.recent.append(row | {"reading": self.readings})
        changed = row["standing"] != self.standing and not self.silent
        if changed:
            self.standing = row["standing"]
        return changed or past_changed or self.readings == self.due, changed or past_changed


def batches(random):
    """Each asset's conditions last for a few rows, and then one part of them changes."""
    parts = {
        "standing": lambda: random.choice([0, 1, 2, 2**40]),
        "past_alarm": lambda: np.int32(random.choice([0, 2, 17])),
    }
    conditions = [{name: draw() for name, draw in parts.items()} for _ in range(ASSETS)]
    for size in random.integers(2, 30, 50):
        rows = []
        for slot in random.integers(ASSETS, size=size):
            if random.random() < 0.4:
                name = random.choice(list(parts))
                conditions[slot][name] = parts[name]()
            reason = np.int32(random.choice([Reason.NONE, Reason.NO_USABLE_SENSOR, *Reason]))
            values, expected = random.normal(size=(2, SENSORS)).round(3)
            numbers = {"figures": random.normal(size=len(FIGURES)), "values": values, "expected": expected}
            rows.append(
                {
                    "slots": slot,
                    "reason": reason,
                    "past": random.random() < 0.2,
                    **conditions[slot],
                    **numbers,
                }
            )
        yield rows


def test_the_tally_equals_its_twin():
    random = np.random.default_rng(0)
    kernel, assets, pauses = KernelTally(ASSETS, SENSORS, RING), [Asset() for _ in range(ASSETS)], set()
    for now, rows in enumerate(batches(random), 1):
        # What the worker does between batches.
        asset, counts = assets[now % ASSETS], kernel.counts[now % ASSETS]
        asset.due = counts[tally.DUE] = asset.readings + random.integers(1, 6)
        if now % 2:
            asset.silent = counts[tally.SILENT] = True
        if now % 5 == 0:
            asset.standing, counts[tally.STANDING] = None, tally.UNCONFIRMED

        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        columns["figures"] = columns["figures"].T.copy()
        taken = [assets[row["slots"]].take(row, k, now) for k, row in enumerate(rows)]
        wanted = [(k, changed) for k, (notable, changed) in enumerate(taken) if notable]
        assert list(kernel.take(columns, float(now), STALE_S)) == wanted
        pauses |= {changed for _, changed in wanted}

        for asset, counts, heard, ring in zip(assets, kernel.counts, kernel.heard, kernel.ring, strict=True):
            found = [
                *counts[[tally.READINGS, tally.SKIPPED, tally.PAST, tally.SILENT, tally.LAST_ROW]],
                heard,
            ]
            assert found == [
                asset.readings,
                asset.skipped,
                asset.past,
                asset.silent,
                asset.last_row,
                asset.heard,
            ]
            for row in asset.recent:
                kept = ring[row["reading"] % RING]
                for name in ("reading", "figures", "values", "expected"):
                    assert np.array_equal(kept[name], np.asarray(row[name], kept[name].dtype))
    assert pauses == {True, False}
