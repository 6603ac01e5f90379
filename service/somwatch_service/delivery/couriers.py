"""Serving all of a stream's receivers while a worker holds it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from somwatch_service.delivery.courier import Courier, Route, log
from somwatch_service.delivery.people import PeopleRoute
from somwatch_service.delivery.webhooks import WebhookRoute
from somwatch_service.store import Store
from somwatch_service.store.lease import Lease
from somwatch_service.store.outbox import Outbox
from somwatch_service.store.receivers import Receiver, Roll
from somwatch_service.worker_options import WorkerOptions

FINISH_S = 2.0  # how long a stop waits for attempts under way, which the next worker would repeat


@contextmanager
def delivering(store: Store, lease: Lease, options: WorkerOptions) -> Iterator[None]:
    """A thread for each receiver, so that none waits for another. New ones get the block's every event."""

    def outbox(name: str) -> Outbox:
        return Outbox(lease.server, lease.keys, name)

    def address() -> str | None:
        return options.public_url or store.receivers.address()

    routes: dict[Receiver, Route] = {
        Receiver(webhook.name, "webhook"): WebhookRoute(webhook, options.ca_file)
        for webhook in options.receivers()
    }
    for channel in options.channels():
        route = PeopleRoute(channel, outbox(channel.name), address, options.remind_after_s, options.ca_file)
        routes[Receiver(channel.name, "notify", str(channel.selection))] = route
    places = None
    while places is None:
        places = Roll(lease.server, lease.keys).enrol(list(routes))
    for new, old in places.items():
        log.info("%s takes the place of %s on %s, and what was waiting for it", new, old, lease.keys.stream)

    stop = Event()
    couriers = [Courier(to.name, outbox(to.name), route, stop) for to, route in routes.items()]
    for courier in couriers:
        Thread(target=courier.run, name="somwatch-courier", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + FINISH_S
        for courier in couriers:
            if courier.busy.acquire(timeout=max(0.0, deadline - time.monotonic())):
                courier.busy.release()
