"""Alarms without a detector, and the delivery side of a worker."""

import json
from dataclasses import replace

from somwatch.alarms import AlarmCondition, Kind, Observation, observe
from somwatch_service.delivery.couriers import delivering
from somwatch_service.store import DEFAULT_STREAM
from somwatch_service.store.transaction import Transaction
from somwatch_service.worker_options import WorkerOptions
from tests.pager import SECRET
from tests.servers import wait_for

CAVITATION = AlarmCondition(kind=Kind.FAULT, fault="cavitation", advice="Check the suction strainer.")
SILENCE = AlarmCondition(kind=Kind.NO_DATA)


def raise_alarms(store, *assets, condition=CAVITATION):
    """Commit an alarm on each asset, and give the events."""
    lease, now = store.lease(DEFAULT_STREAM, "worker", 5), store.now()
    boards = lease.boards(assets)
    for asset in assets:
        worded = replace(condition, message=f"{asset} has {condition.fault or condition.kind}.")
        boards.apply(observe(boards.open(asset), Observation(DEFAULT_STREAM, asset, 1, now, (worded,)), now))
    transaction = Transaction(lease.server, lease.keys.head)
    boards.write(transaction, lease.retention)
    assert transaction.commit() is None
    return boards.events


def serving(store, webhook_secret=SECRET, **options):
    lease = store.lease(DEFAULT_STREAM, "worker", 5)
    return delivering(store, lease, WorkerOptions(webhook_secret=webhook_secret, **options))


def receivers(store):
    return store.health().streams[0].webhooks


def until(store, **wanted):
    """Wait for the first receiver to have these values, and give it."""

    def found():
        return next((to for to in receivers(store)[:1] if wanted.items() <= vars(to).items()), None)

    return wait_for(found, f"a receiver with {wanted}")


def accepted(pager):
    return [json.loads(body) for _, body in pager.received]
