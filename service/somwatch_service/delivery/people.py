"""When people are told: each announcement at once, a flood in digests, and again if nobody acknowledges."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from somwatch.alarms import AlarmEvent, AlarmState
from somwatch.alarms.alarm import NAMED, SYSTEM
from somwatch.alarms.performance import FLOOD_ALARMS, PERIOD
from somwatch_service.channels import Channel
from somwatch_service.delivery import sending, wording
from somwatch_service.delivery.attempt import Attempt
from somwatch_service.store.outbox import Deliveries, Outbox, Sent, Waiting

# Between messages in a flood: the first gap, which doubles with each recent digest, and the longest.
DIGEST_GAP_S = 5.0, 120.0


def pace(recent: Sequence[Sent], waiting: int, now: datetime) -> tuple[int, float]:
    """How many of the waiting announcements go in the next message, and in how many seconds."""
    recent = _within_period(recent, now)
    if sum(sent.alarms for sent in recent) + waiting <= FLOOD_ALARMS:
        return 1, 0.0
    if not recent:
        return waiting, 0.0
    gap_s = min(DIGEST_GAP_S[0] * 2.0 ** sum(sent.digest for sent in recent), DIGEST_GAP_S[1])
    return waiting, min(max(0.0, gap_s - (now - recent[-1].at).total_seconds()), gap_s)


def noted(recent: Sequence[Sent], alarms: int, now: datetime) -> tuple[Sent, ...]:
    """The recent messages, after one more."""
    recent = _within_period(recent, now)
    return (*recent, Sent(now, alarms, digest=sum(sent.alarms for sent in recent) + alarms > FLOOD_ALARMS))


def _within_period(recent: Sequence[Sent], now: datetime) -> list[Sent]:
    return [sent for sent in recent if now - sent.at < PERIOD]


class PeopleRoute:
    """The chosen announcements, as messages. `address` gives the dashboard's."""

    at_once = 20_000  # events in one digest: an alarm on every asset that a stream may have by default

    def __init__(
        self,
        channel: Channel,
        outbox: Outbox,
        address: Callable[[], str | None],
        remind_after_s: float,
        ca_file: str | None,
    ) -> None:
        self._channel, self._outbox, self._address, self._ca_file = channel, outbox, address, ca_file
        self._patience = timedelta(seconds=remind_after_s)

    def wants(self, event: AlarmEvent) -> bool:
        """A fault's name and advice are worth a message, though its alarm was announced without them."""
        named = (event.by, event.reason) == (SYSTEM, NAMED)
        return (event.announce or named) and event.alarm in self._channel.selection

    def pace(self, record: Deliveries, waiting: int, now: datetime) -> tuple[int, float]:
        return pace(record.recent, waiting, now)

    def send(self, waiting: Sequence[Waiting]) -> Attempt:
        setting = self._address(), self._channel.room
        if len(waiting) > 1:
            return self._send(wording.digest([item.event.alarm for item in waiting], *setting))
        event = waiting[0].event
        return self._send(wording.announcement(event, self._outbox.alarm(event.alarm.id), *setting))

    def sent(self, record: Deliveries, count: int, now: datetime) -> Deliveries:
        return replace(record, recent=noted(record.recent, count, now))

    def remind(self, record: Deliveries, now: datetime) -> Attempt | None:
        """Repeat the unacknowledged alarms, once one of them has gone unmentioned for long enough."""
        since = now - self._patience
        if not self._patience or (record.reminded_at or now) > since:
            return None
        alarms = [
            alarm
            for alarm in self._outbox.open_alarms()
            if alarm.state is AlarmState.UNACKNOWLEDGED and alarm in self._channel.selection
        ]
        events = self._outbox.events_since(since) if alarms else ()
        announced = {event.alarm.id: event.at for event in events if event.announce}
        oldest = min((announced.get(alarm.id, since) for alarm in alarms), default=now)
        outcome = None
        if oldest <= since:
            outcome, oldest = self._send(wording.reminder(alarms, self._address(), self._channel.room)), now
        if not outcome or not outcome.error or outcome.partial:
            self._outbox.change(record, lambda latest: replace(latest, reminded_at=oldest))
        return outcome

    def _send(self, message: sending.Notification) -> Attempt:
        return sending.send(sending.Order(self._channel.url, message, self._ca_file))
