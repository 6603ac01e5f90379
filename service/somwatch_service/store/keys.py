"""Every Redis key, named in one place."""

import re
import zlib

from somwatch.errors import InputError
from somwatch_service.names import check_name

FORMAT = 2  # of everything stored under these keys. Those of an earlier one are migrated as they are read
DEFAULT_STREAM = "somwatch:readings"
MARKER = "somwatch"  # a consumer group that nobody reads from: it vanishes if the stream is deleted

REGISTRY = "somwatch:{shared}:registry"  # hash: format, catalog, and a token that changes with BASELINES
MODEL_FILES = "somwatch:{shared}:models"  # hash: digest -> model file
BASELINES = "somwatch:{shared}:baselines"  # hash: asset -> its baselines, and the one being collected
BASELINE_READINGS = "somwatch:{shared}:baseline-readings"  # hash: id -> what it was learned from
BASELINE_EVENTS = "somwatch:{shared}:baseline-events"  # stream: their audit history
STREAMS = "somwatch:{shared}:streams"  # set
STREAMS_EVER = "somwatch:{shared}:streams-ever"  # set: those that were retired too, which still hold trends
WORKERS = "somwatch:{shared}:workers"  # hash: id -> heartbeat
SERVICE = "somwatch:{shared}:service"  # hash: the address of the dashboard
SOURCES = "somwatch:{shared}:sources"  # hash: name -> its health, as its bridge last reported it


class Keys:
    """The keys of one stream. They share its cluster slot, so that one script can commit them all."""

    def __init__(self, stream: str) -> None:
        check_name("stream", stream)
        tag = re.match(r"[^{]*\{([^}]+)\}", stream)
        if not tag and "}" in stream:
            raise InputError(f"The stream name {stream!r} has a brace that is not part of a hash tag.")
        self._prefix = prefix = f"somwatch:{{{tag[1]}}}:{stream}:" if tag else f"somwatch:{{{stream}}}:"
        self.stream = stream
        self.number = zlib.crc32(stream.encode())  # stands for it in ids and cursors
        self.lease = prefix + "lease"  # string that expires: the worker's id
        self.head = prefix + "head"  # hash: format, fence, progress, routing, receivers
        self.states = prefix + "states"  # hash: asset -> its state at the last checkpoint
        self.live = prefix + "live"  # hash: asset -> its latest verdict
        self.layouts = prefix + "layouts"  # hash: tag in a trail's row -> model and sensors
        self.watched = prefix + "watched"  # sorted set: asset, by when someone last looked
        self.retiring = prefix + "retiring"  # hash: asset -> who asked, and why
        self.dead = prefix + "dead"  # stream
        self.alarms = prefix + "alarms"  # hash: id -> alarm
        self.boards = prefix + "boards"  # hash: asset -> its open alarms
        self.order = prefix + "order"  # sorted set, by text: alarms by time, and by asset and time
        self.closed = prefix + "closed"  # sorted set: id, by when it closed
        self.evidenced = prefix + "evidenced"  # sorted set: closed alarms that still have evidence
        self.shelves = prefix + "shelves"  # sorted set: asset, by when its first shelf ends
        self.clips = prefix + "clips"  # hash: alarm -> how far its evidence has been recorded
        self.collections = prefix + "collections"  # hash: baseline -> how far it has been collected
        self.events = prefix + "events"  # stream: the audit history
        self.outbox = prefix + "outbox"  # hash: receiver -> how far it has been served
        self.deliveries = prefix + "deliveries"  # hash: source -> its last write, and where to resume
        self.trend_heads = prefix + "trend-heads"  # hash: asset -> how far its trend goes
        self.trend_columns = prefix + "trend-columns"  # hash: tag in a trend's item -> its sensors

    def trend(self, asset: str, part: str) -> str:
        """A list of items, each with buckets or samples."""
        return f"{self._prefix}trend-{part}:{asset}"

    def trend_changes(self, asset: str) -> str:
        """A list: its changes of model and baseline."""
        return f"{self._prefix}trend-changes:{asset}"

    def trail(self, asset: str) -> str:
        """A list of rows."""
        return f"{self._prefix}trail:{asset}"

    def evidence(self, alarm: str) -> str:
        """A list of rows."""
        return f"{self._prefix}evidence:{alarm}"

    def collected(self, baseline: str) -> str:
        """A list of rows."""
        return f"{self._prefix}collected:{baseline}"

    def refused(self, token: str) -> str:
        """A sorted set: the entries of events that a receiver refused, by position."""
        return f"{self._prefix}refused:{token}"

    def partial(self, token: str) -> str:
        """The same, of those that reached only some of a receiver's addresses."""
        return f"{self._prefix}partial:{token}"

    def receipts(self, source: str) -> str:
        """A list: the fingerprints of the source's latest messages."""
        return f"{self._prefix}receipts:{source}"


def check_format(stored: bytes | None) -> None:
    if stored is not None and not (stored.isdigit() and 1 <= int(stored) <= FORMAT):
        raise InputError(
            f"This Redis holds somwatch data in format {stored.decode(errors='replace')}, and this version "
            f"reads up to {FORMAT}. Use the version that wrote it, or another database."
        )
