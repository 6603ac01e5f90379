"""Telegraf drops a whole batch that is refused, so whatever can be kept is."""

import gzip
import json

import pytest

from somwatch_service.api import limits
from tests.api.plant import readings, run
from tests.servers import wait_for
from tests.store.plant import scored

GZIP = {"Content-Encoding": "gzip"}
NEVER_GOOD = -6795364578871  # the time of a node whose first status is bad


def batch():
    sent = readings(run())[:10]
    return [
        {"name": "opcua", "tags": {"asset": "p"}, "timestamp": each.pop("time"), "fields": each}
        for each in sent
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_one_bad_time_costs_only_its_own_metric(client, store, worker, packed):
    metrics = batch()
    metrics.insert(4, metrics[0] | {"timestamp": NEVER_GOOD})
    body = json.dumps({"metrics": metrics}).encode()
    reply = client.post(
        "/v1/readings", content=gzip.compress(body) if packed else body, headers=GZIP if packed else {}
    )
    assert reply.json()["accepted"] == 10
    assert str(NEVER_GOOD) in reply.json()["notes"][0]
    assert scored(store, "p", 10).verdict["state"] == "normal"
    assert str(NEVER_GOOD) in wait_for(store.dead_letters.newest, "the dead letter")[0].reason


def test_a_body_that_cannot_be_unpacked_or_unpacks_too_large_is_refused(client):
    def status(body, headers=GZIP):
        return client.post("/v1/readings", content=body, headers=headers).status_code

    assert status(gzip.compress(b" " * (limits.READINGS_BYTES + 1), 1)) == 413
    assert status(b"{}") == status(gzip.compress(b"{}")[:-9]) == 422
    assert status(b"{}", {"Content-Encoding": "br"}) == 415
