"""Sensors that may be the answers. A model that learns one finds every labelled fault, and nothing later."""

from collections.abc import Iterator

import numpy as np

from somwatch.recordings.headings import keeps_books, marks_faults
from somwatch.recordings.labels import says_healthy
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.recording import Recording
from somwatch.recordings.states import states_of
from somwatch.values import state_word

_READINGS_PER_CHANGE = 20  # a switch that holds still for longer than this, on average, may mark episodes


def label_hints(recording: Recording) -> Iterator[str]:
    unlabelled = recording.labels is None
    named, others = [], []
    for name, words in recording.words.items():
        watched = name in recording.states or states_of(name, words)  # a tag's sensor has another name
        different = 0 if watched else len(set(filter(None, map(state_word, words))))
        if unlabelled and (says_healthy(words) or (different > 1 and marks_faults(name))):
            yield f"{quoted(name)} looks like labels. To use them, name it with --label-column."
        elif different > 2 and not keeps_books(name):
            yield (
                f"{quoted(name)} has more than two words, and does not look like a machine's states. "
                "To watch them, export them as numbers; "
                f"if {quoted(name)} names machines or tags, say so with --asset-column or --tag-column."
            )
    for name, states in recording.states.items():
        if marks_faults(name):
            named.append(name)
        elif unlabelled and len(states) > 2 and marks_faults(name, or_states=True):
            others.append(name)
    start = recording.values[:50]
    for k in np.flatnonzero(~(start > np.floor(start)).any(axis=0)).tolist():
        name, column = recording.sensors[k], recording.values[:, k]
        column = column[~np.isnan(column)]
        if not len(column) or (column != np.floor(column)).any() or name in recording.states:
            continue
        changes, binary = np.count_nonzero(np.diff(column)), column.min() >= 0 and column.max() <= 1
        rare = changes <= max(2, len(column) / _READINGS_PER_CHANGE)
        if marks_faults(name) and (binary or (rare and column.min() == 0)):
            named.append(name)
        elif unlabelled and binary and changes and rare and name not in recording.words:
            others.append(name)
    if named:
        yield (
            f"read as sensors, though they seem to mark faults: {listed(named)}. "
            "Name the labels with --label-column, and leave the rest out with --ignore."
        )
    elif others:
        yield f"read as switches: {listed(others)}. If one marks the faults, name it with --label-column."
