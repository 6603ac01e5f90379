"""What a source remembers of its session at the broker, and how it can tell that messages were lost."""

import msgspec

PACKET_IDS = 65_535  # they run from 1 to this, and round again
TRUSTED_RUN = 8  # ids in a row, after which a jump means something
LOW_ID = 100  # a broker that uses freed ids again falls back to below this


class SessionCursor(msgspec.Struct):
    """Written to Redis with every batch.

    No broker tells a client that it has dropped messages from a full queue. But mosquitto numbers them
    before it drops them, so the loss shows as a jump in the packet ids. The standard promises no such order,
    so ids count only while a broker is seen to keep it.

    Attributes:
        filter: What the session is subscribed to, once it is.
        heard_at: When the last message arrived, in seconds since the epoch.
        unqueued: Messages have come with QoS 0, which a broker does not keep for an absent client.
        run: How many ids have come in a row, up to `last_id`. None if this broker's ids mean nothing.
    """

    client_id: str
    filter: str | None = None
    heard_at: float | None = None
    unqueued: bool = False
    last_id: int = 0
    run: int | None = 0

    def begin_again(self) -> None:
        self.last_id, self.run = 0, 0

    def missed_before(self, packet_id: int, again: bool, window: int) -> int:
        """How many messages were dropped just before this one. `window` is how far a repeat can go back."""
        last, run = self.last_id, self.run
        if run is None or (again and last and (last - packet_id) % PACKET_IDS < window):
            return 0
        skipped = (packet_id - last - 1) % PACKET_IDS if last else 0
        self.last_id = packet_id
        if not skipped:
            self.run = min(run + 1, TRUSTED_RUN)
        elif packet_id <= min(last, LOW_ID):
            self.run = None
        elif run < TRUSTED_RUN:
            self.run = 0
        else:
            return skipped
        return 0
