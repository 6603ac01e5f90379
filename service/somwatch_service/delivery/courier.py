"""Working through one receiver's outbox: in order, at least once, and for as long as it takes."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from threading import Event, Lock
from typing import Protocol

from somwatch.alarms import AlarmEvent
from somwatch_service.delivery.attempt import Attempt, failed
from somwatch_service.store import Unavailable
from somwatch_service.store.outbox import Deliveries, Outbox, Standing, Waiting

RETRY_S = 0.25, 60.0  # the first wait, which doubles, and the longest
LOOK_S = 0.5  # between looks at the record, which a resend changes
REFUSED_TRIES = 5  # then the event is set aside, or it would keep every later alarm from the pager
REFUSED_AT_ONCE = 10  # refusals in one round of offering those again

log = logging.getLogger("somwatch.worker")


class Route(Protocol):
    """What differs between a webhook and people."""

    at_once: int  # the most events that one message can take

    def wants(self, event: AlarmEvent) -> bool: ...

    def pace(self, record: Deliveries, waiting: int, now: datetime) -> tuple[int, float]:
        """How many of the waiting events to send next, and in how many seconds."""

    def send(self, waiting: Sequence[Waiting]) -> Attempt: ...

    def sent(self, record: Deliveries, count: int, now: datetime) -> Deliveries:
        """The record, with what `pace` has to know of a message that went out."""

    def remind(self, record: Deliveries, now: datetime) -> Attempt | None:
        """Send a reminder, if one is due."""


class Courier:
    """`busy` is held from the start of an attempt until its outcome is stored."""

    def __init__(self, name: str, outbox: Outbox, route: Route, stop: Event) -> None:
        self._name, self._outbox, self._route, self._stop = name, outbox, route, stop
        self.busy = Lock()
        self._resends: int | None = None
        self._tries = self._refusals = 0  # of the first event that waits
        self._offers = 0  # rounds in which refused events were refused again
        self._offered = 0  # the position at which the last such round ended
        self._due = self._offer_due = 0.0  # by the monotonic clock

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                self._stop.wait(min(self._step(), LOOK_S))
            except Unavailable:
                self._stop.wait(RETRY_S[0])  # the session reports the outage
            except Exception as error:  # a receiver must never be left with nobody to serve it
                with suppress(Unavailable):
                    if standing := self._outbox.standing():
                        self._fail(standing, failed(error))

    def _step(self) -> float:
        """Do the next thing, and give the seconds until there may be another."""
        if not (standing := self._outbox.standing()):
            return LOOK_S
        record = standing.record
        if asked := self._resends not in (None, record.resends):
            self._due = self._offer_due = self._offers = self._offered = 0
        held_s = (record.not_before - standing.now).total_seconds() if record.not_before else 0.0
        if (pause_s := max(self._due - time.monotonic(), held_s)) > 0:
            return pause_s
        self._resends = record.resends
        offer = bool(standing.refused) and time.monotonic() >= self._offer_due
        waiting = self._outbox.waiting(record, self._route.at_once, 0 if offer else LOOK_S)
        with self.busy:
            if self._stop.is_set():
                return 0
            # While a receiver refuses everything, its oldest event goes first, to be first when it recovers.
            if standing.refused and (offer or (waiting and record.error)):
                most = standing.refused if asked else REFUSED_AT_ONCE if offer else 1
                if not self._offer_refused(standing, most) or not (standing := self._outbox.standing()):
                    return 0
            if standing.record.cursor == record.cursor and not self._stop.is_set():
                self._advance(standing, waiting)
        return 0

    def _advance(self, standing: Standing, waiting: Sequence[Waiting]) -> None:
        record, now = standing.record, standing.now
        wanted = [item for item in waiting if self._route.wants(item.event)]
        count, hold_s = self._route.pace(record, len(wanted), now) if wanted else (0, 0.0)
        if wanted and not hold_s:
            self._deliver(standing, wanted[:count])
        elif waiting and not wanted:
            self._outbox.change(record, lambda latest: replace(latest, cursor=waiting[-1].cursor))
        elif (outcome := self._route.remind(record, now)) and outcome.error:
            self._fail(standing, outcome)
        elif outcome:
            self._tries = 0
            self._outbox.change(record, lambda latest: self._after(latest, standing, outcome, 0))
        else:
            self._due = time.monotonic() + hold_s

    def _deliver(self, standing: Standing, items: Sequence[Waiting]) -> None:
        outcome = self._route.send(items)
        self._refusals = self._refusals + 1 if outcome.refused else 0
        set_aside = outcome.partial or self._refusals >= REFUSED_TRIES
        if outcome.error and not set_aside:
            self._fail(standing, outcome)
            return
        if outcome.error:
            log.warning("%s: %s. Changes set aside: %d", self._name, outcome.error, len(items))
        cursors = [item.cursor for item in items]
        self._outbox.change(
            standing.record,
            lambda latest: replace(self._after(latest, standing, outcome, len(items)), cursor=cursors[-1]),
            refused=cursors if outcome.refused else (),
            partial=cursors if outcome.partial else (),
        )
        self._tries = self._refusals = 0
        if outcome.refused and not standing.refused:
            self._offers = REFUSED_TRIES
            self._offer_due = time.monotonic() + _backoff_s(self._offers)

    def _offer_refused(self, standing: Standing, most_refusals: int) -> bool:
        """Try the oldest refused events, then go on from where the last round ended.

        False if the receiver has asked for a pause.
        """
        record, after, refusals, outcome = standing.record, 0, 0, Attempt()
        while refusals < most_refusals and not self._stop.is_set():
            if not (items := self._outbox.refused(record, after, self._route.at_once)):
                self._offered = 0
                break
            outcome = self._offer(standing, items)
            if outcome.error and not outcome.partial:
                refusals += 1
                after = max(items[-1].cursor.position, self._offered)
                self._offered = after if most_refusals > 1 else self._offered
                if not outcome.refused:
                    break
        self._offers = self._offers + 1 if refusals else 0
        self._offer_due = time.monotonic() + _backoff_s(self._offers)
        return not outcome.retry_after_s

    def _offer(self, standing: Standing, items: Sequence[Waiting]) -> Attempt:
        wanted = [item for item in items if self._route.wants(item.event)]
        outcome = self._route.send(wanted) if wanted else Attempt()
        out = not outcome.error or outcome.partial

        def revise(latest: Deliveries) -> Deliveries:
            after = self._after(latest, standing, outcome, len(wanted))
            # One that was not failing may still be taking all the others.
            return after if out or latest.error else replace(after, error=None)

        self._outbox.change(
            standing.record,
            revise,
            settled=[item.cursor for item in items] if out else (),
            partial=[item.cursor for item in wanted] if outcome.partial else (),
        )
        return outcome

    def _fail(self, standing: Standing, outcome: Attempt) -> None:
        self._tries += 1
        self._due = time.monotonic() + max(_backoff_s(self._tries), outcome.retry_after_s)
        log.warning("%s, try %d: %s", self._name, self._tries, outcome.error)
        self._outbox.change(standing.record, lambda latest: self._after(latest, standing, outcome, 0))

    def _after(self, record: Deliveries, standing: Standing, outcome: Attempt, count: int) -> Deliveries:
        """The record after an attempt at so many events."""
        now = standing.now
        if count and (outcome.partial or not outcome.error):
            record = self._route.sent(record, count, now)
        if not outcome.error:
            return replace(record, delivered=record.delivered + count, delivered_at=now, error=None)
        pause = timedelta(seconds=outcome.retry_after_s)
        return replace(
            record,
            failures=record.failures + 1,
            error=outcome.error,
            refusal=outcome.error if count else record.refusal,
            not_before=self._outbox.now() + pause if pause else None,
        )


def _backoff_s(tries: int) -> float:
    return min(RETRY_S[0] * 2.0 ** min(tries - 1, 10), RETRY_S[1])
