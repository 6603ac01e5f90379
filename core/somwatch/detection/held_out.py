"""How well faults will be named: a detector built without the later examples is tried on them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.detector import Detector
from somwatch.detection.handover import set_baseline
from somwatch.detection.history import Excerpts, end_to_end
from somwatch.detection.normal.baselines import reference
from somwatch.detection.summary import FaultSummary
from somwatch.recordings.recording import NORMAL, Recording

HELD_OUT = 0.3
FEWEST_ROWS = 30  # of a fault, to hold any out


def try_faults(basis: Basis, final: Detector, rows: Mapping[str, int]) -> tuple[FaultSummary, ...]:
    if not final.faults:
        return ()
    kept, held_out = basis.excerpts.of(NORMAL), {}
    for fault in final.faults:
        earlier, held_out[fault] = _split(basis.excerpts.of(fault), fault)
        kept += earlier
    detector, _ = assemble(replace(basis, excerpts=Excerpts(tuple(kept), basis.excerpts.lead_ups)))
    summaries = []
    for number, (fault, later) in enumerate(held_out.items()):
        values, starts, labels = end_to_end(later, len(basis.sensors))
        states = detector.layout.new(len(later))
        for state in states:
            set_baseline(detector, state, reference(len(basis.sensors)), 0, afresh=False)
        verdicts = detector.advance(states, np.cumsum(starts) - 1, np.full(len(values), np.nan), values)
        verdicts = verdicts.take((labels == fault) & (verdicts.reason == 0))
        drifts = bool(final.paths.direction[:, number].any())
        if not len(verdicts):
            summaries.append(FaultSummary(fault, rows[fault], None, None, None, drifts))
            continue
        names = Counter(map(verdicts.fault_name, verdicts.fault[verdicts.abnormal].tolist()))
        named = names.pop(fault, 0) / len(verdicts)
        other = next((name for name, count in names.most_common(1) if count >= 0.1 * len(verdicts)), None)
        summaries.append(
            FaultSummary(fault, rows[fault], float(verdicts.abnormal.mean()), named, other, drifts)
        )
    return tuple(summaries)


def _split(examples: list[Recording], fault: str) -> tuple[list[Recording], list[Recording]]:
    """Whole examples are held out where there are several, else the end of the only one."""
    if len(examples) > 1:
        cut = len(examples) - max(1, round(HELD_OUT * len(examples)))
        return examples[:cut], examples[cut:]
    [example] = examples
    labels = end_to_end(examples, len(example.sensors))[2]
    count = np.count_nonzero(labels == fault)
    if count < FEWEST_ROWS:
        return examples, []
    cut = len(example) - int(HELD_OUT * count)
    earlier, later = (
        Recording(example.sensors, example.values[part], labels=labels[part])
        for part in (slice(cut), slice(cut, None))
    )
    return [earlier], [later]
