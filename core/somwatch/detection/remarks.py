"""What training has to tell the engineer: what it decided, and reasons to trust the model less."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from somwatch.detection.model import Model
from somwatch.detection.sensors.running import at_a_stop
from somwatch.detection.summary import FaultSummary, Upset
from somwatch.detection.verdicts import iso_time
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import counted, listed, quoted

ROWS_PER_SENSOR = 20  # below this many normal rows for each sensor, the history counts as short
UPSETS_SHOWN = 20


def notes(model: Model) -> Iterator[str]:
    if model.conditions:
        why = "by their names" if model.settings.conditions is None else "as the settings say"
        yield (
            f"Conditions, {why}, which explain the other sensors and raise no process alarm themselves: "
            f"{listed(model.conditions, 20)}."
        )
    if len(model.baselines) > 1:
        yield f"Each of {len(model.baselines):,} assets has its own baseline. Any other gets wider limits."
    if strangers := sorted(set(model.settings.advice) - set(model.faults)):
        yield f"There is advice for faults that the history does not have: {listed(strangers)}."
    if model.settings.keep and not any(upset.kept for upset in model.summary.upsets):
        yield "The setting keep names no time that lies in an upset."
    yield from tag_notes(model)


def tag_notes(model: Model) -> Iterator[str]:
    known, lines = set(map(plain_name, model.sensors)), list(model.tags.lines())
    if unused := [tag for _, sensor, tag in lines if plain_name(sensor) not in known]:
        yield f"These tags map to none of the model's sensors: {listed(unused, 20)}."
    if hidden := [tag for _, _, tag in lines if plain_name(tag) in known]:
        yield f"These tags have the names of sensors, so they are read as those: {listed(hidden, 20)}."
    if shared := [tag for tag, assets in Counter(tag for _, _, tag in lines).items() if assets > 1]:
        yield f"These tags are each shared by several assets: {listed(shared, 20)}."


def warnings(model: Model) -> Iterator[str]:
    judged, rows = model.basis.profile.judged, int(model.basis.normal.moments.count)
    if rows < (wanted := max(300, ROWS_PER_SENSOR * judged.sum())):
        yield (
            f"The normal history is short: {rows:,} rows for {judged.sum()} sensors. Limits are wider to "
            f"allow for that; {wanted:,} rows or more, covering every way the plant runs, would do better."
        )
    yield from unwatched_warnings(model)
    share = at_a_stop(model.basis.profile.zero, model.normal_sample).mean()
    if share > 0.02 and not model.settings.run_condition:
        yield (
            f"Many sensors are near zero in {share:.0%} of the normal rows, which was learned as normal. "
            "If the machine was stopped then, set run_condition; if the logger failed, delete those rows."
        )
    left_out = [upset for upset in model.summary.upsets if not upset.kept]
    yield from map(_left_out, left_out[:UPSETS_SHOWN])
    if len(left_out) > UPSETS_SHOWN:
        yield f"Upsets left out: {len(left_out):,} in all. `inspect --json` lists them."
    if model.summary.flagged > 0.05:
        yield (
            "Much of the normal history is unlike the rest. If those were upsets or start-ups, exclude them "
            "with events; if the plant often runs like that, a longer history would show it."
        )
    yield from fault_warnings(model.summary.faults)


def unwatched_warnings(model: Model) -> Iterator[str]:
    if model.unwatched:
        yield (
            "These sensors are in effect unwatched: each could move by more than its whole normal range "
            f"without an alarm. A longer history or hard limits would help: {listed(model.unwatched, 20)}."
        )


def fault_warnings(faults: Sequence[FaultSummary]) -> Iterator[str]:
    if faint := [fault.name for fault in faults if fault.found is not None and fault.found < 0.5]:
        yield f"These faults mostly look normal; check their times and sensors: {listed(faint)}."


def level_shifted(stretch: Upset, offset: float) -> str:
    when, middle = _when(stretch)
    return (
        f"{quoted(stretch.sensor)} alone read {abs(offset):.3g} {'higher' if offset > 0 else 'lower'}{when} "
        f"({counted(stretch.rows, 'row')}), as if it had another calibration. That was taken off, so such "
        f"readings will raise an alarm. If they are right now, give the asset a baseline; if both levels are "
        f"real, set keep = [{middle}]."
    )


def _left_out(upset: Upset) -> str:
    when, middle = _when(upset)
    return (
        f"An upset{when} was left out ({counted(upset.rows, 'row')}, most of all in "
        f"{quoted(upset.sensor)}), and will raise an alarm if it comes again. If it is a real way of "
        f"running, set keep = [{middle}]."
    )


def _when(upset: Upset) -> tuple[str, str]:
    """Words for its asset and its time, and a value of `keep` that lies in it."""
    whose = f" on {quoted(upset.asset)}" if upset.asset else ""
    if upset.start is None or upset.end is None:
        return f"{whose} at normal row {upset.row:,}", str(upset.row + upset.rows // 2)
    middle = iso_time(np.round((upset.start + upset.end) / 2))
    return f"{whose} from {iso_time(upset.start)} to {iso_time(upset.end)}", middle
