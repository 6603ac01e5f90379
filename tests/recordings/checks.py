from datetime import UTC, datetime

import numpy as np

NAN = np.nan


def at(text):
    """Seconds since the epoch of a time in UTC."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def assert_values(recording, expected):
    np.testing.assert_array_equal(recording.values, np.array(expected, float), strict=True)


def noted(recording, words):
    return any(words in note for note in recording.notes)
