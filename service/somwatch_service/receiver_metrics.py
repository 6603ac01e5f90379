"""The series on what receivers still lack, for `metrics` to publish."""

from collections.abc import Iterator, Sequence

from somwatch_service.store import ReceiverStatus


def receiver_series(
    receivers: Sequence[tuple[dict[str, str], ReceiverStatus]],
) -> Iterator[tuple[str, str, list[tuple[dict[str, str], float]]]]:
    """Each series' name, meaning, and labelled values."""
    for name, meaning, field in (
        ("webhook_backlog_changes", "Changes not yet delivered, those set aside included.", "backlog"),
        ("webhook_set_aside_changes", "Changes refused, or sent to only some addresses.", "set_aside"),
        ("webhook_lost_changes", "Changes past retention undelivered, until dismissed.", "lost"),
        ("webhook_delivered_total", "Changes delivered.", "delivered"),
    ):
        yield name, meaning, [(labels, getattr(receiver, field)) for labels, receiver in receivers]
