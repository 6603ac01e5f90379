"""The series that describe sources, for `metrics` to publish."""

from collections.abc import Iterator, Sequence

from somwatch_service.store import SourceState, SourceStatus

Series = tuple[str, str, list[tuple[dict[str, str], float | None]]]  # name, meaning, and labelled values


def source_series(sources: Sequence[SourceStatus]) -> Iterator[Series]:
    def each(values: Iterator[float | None]) -> list[tuple[dict[str, str], float | None]]:
        return [({"source": s.name, "kind": s.kind}, value) for s, value in zip(sources, values, strict=True)]

    up = each(s.state is SourceState.CONNECTED for s in sources)
    heard = each(s.heard_at.timestamp() if s.heard_at else None for s in sources)
    yield "source_up", "Whether a bridge is connected to the source, and has had a message from it.", up
    yield "source_last_message_timestamp_seconds", "When its last message was written.", heard
    yield "source_mistakes", "Mistyped nodes and sensors.", each(len(s.mistakes) for s in sources)
    yield "source_messages_total", "Messages or values written.", each(s.messages for s in sources)
    yield "source_rejected_total", "Messages sent to the dead letters.", each(s.rejected for s in sources)
    yield "source_gaps_total", "Times that readings may have been lost.", each(s.gaps for s in sources)
