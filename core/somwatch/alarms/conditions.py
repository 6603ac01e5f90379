"""A verdict as alarm conditions, each with a sentence for the operator."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, repeat
from types import MappingProxyType
from typing import Any

import numpy as np

from somwatch.alarms.alarm import PROCESS_KINDS, Alarm, AlarmCondition, Blame, Kind
from somwatch.detection.verdicts import (
    BLAMED,
    KINDS_BY_MASK,
    NO_FAULT,
    SYMPTOM_NAMES,
    BaselineUse,
    Condition,
    Reason,
    Verdicts,
    iso_time,
)
from somwatch.recordings.names import in_words
from somwatch.values import States

Words = Mapping[str, States]  # by sensor, as in `Model.states`

NAMED_SENSORS = 5  # in a sentence
NEEDS_BASELINE = (
    "It has read like this since its first reading. If it is healthy, and only differs from the machine "
    "that the model learned from, give it a baseline of its own."
)
# For the symptoms that one reading's numbers would not show.
_IN_WORDS = {
    "running_high": "{} has been running high",
    "running_low": "{} has been running low",
    "unsteady": "{} is fluctuating more than usual",
    "standstill": "most of its sensors have stopped changing",
}
_NO_WORDS: Words = MappingProxyType({})
_NO_READINGS = "is sending no usable readings"
_AGAINST = {"above_limit": "above its limit of", "below_limit": "below its limit of"}
_LEAPT = " It leapt there: if that is not real, it is being sent in another unit."


def conditions(
    verdicts: Verdicts,
    row: int,
    asset: str,
    model: str,
    units: Mapping[str, str],
    advice: Mapping[str, str],
    states: Words = _NO_WORDS,
) -> tuple[AlarmCondition, ...]:
    """The conditions that hold at one reading, after the detector's delays and deadband."""
    past_kind, past_fault, past_stage = map(int, verdicts.past_condition(row))
    live = map(Kind, KINDS_BY_MASK[verdicts.alarms[row]])
    only_past = past_kind and verdicts.alarm_fault[row] == NO_FAULT
    past_sensor = bool(verdicts.past_alarm[row] & Condition.SENSOR)
    kinds = [
        (kind, past_sensor and kind is Kind.SENSOR)
        for kind in live
        if not (only_past and kind in PROCESS_KINDS)
    ]
    found = []
    for kind, past in (*kinds, *((Kind(name), True) for name in KINDS_BY_MASK[past_kind])):
        fault, progress, eta_s, remedy = "", None, None, ""
        culprits, symptoms = list[int](), list[str]()
        if kind is Kind.SENSOR:
            culprits = np.flatnonzero(verdicts.failed[row]).tolist()
        elif kind is not Kind.NO_DATA:
            fault = verdicts.fault_name(past_fault if past else verdicts.alarm_fault[row]) or "unknown"
            culprits, symptoms = _culprits(verdicts, row)
            remedy = NEEDS_BASELINE if verdicts.baseline[row] == BaselineUse.NEEDED else ""
        if kind is Kind.DRIFT:
            progress, eta_s = _number(verdicts.drift_progress[row]), _number(verdicts.drift_eta_s[row])
        blame = tuple(
            _blame(verdicts, row, sensor, units, symptom)
            for sensor, symptom in zip(culprits, chain(symptoms, repeat("")), strict=False)
        )
        message, process = _sentence(asset, kind, fault, eta_s, blame, states), kind in PROCESS_KINDS
        if kind is Kind.NO_DATA:
            message = _unwatched(asset, _blindness(verdicts, row))
        elif past:
            message = f"In past readings, dated {iso_time(int(verdicts.time[row]))}: {message}"
        found.append(
            AlarmCondition(
                kind=kind,
                fault=fault,
                sensors=tuple(culprit.sensor for culprit in blame) if kind is Kind.SENSOR else (),
                message=message,
                advice=f"{remedy} {advice.get(fault, '')}".strip(),
                model=model,
                score=_number(verdicts.score[row]),
                bmu=int(verdicts.bmu[row]) if verdicts.bmu[row] >= 0 else None,
                drift_progress=progress,
                drift_eta_s=eta_s,
                blame=blame,
                stage=process * (past_stage if past else int(verdicts.alarm_stage[row])),
                settled=process and not past and bool(verdicts.alarm_settles[row]),
                joins=process and not past and bool(verdicts.alarm_joined[row]),
                past=past,
            )
        )
    return tuple(found)


def silence(asset: str, model: str) -> AlarmCondition:
    """The condition of an asset whose feed has stopped."""
    return AlarmCondition(kind=Kind.NO_DATA, model=model, message=_unwatched(asset, _NO_READINGS))


def restate(
    alarm: Alarm, verdict: Mapping[str, Any], units: Mapping[str, str], states: Words = _NO_WORDS
) -> Alarm:
    """An active process alarm with the figures of its asset's latest verdict, in its public form."""
    if not alarm.active or alarm.kind not in verdict["alarms"] or alarm.kind not in PROCESS_KINDS:
        return alarm
    overtaken = alarm.kind is Kind.FAULT and verdict["state"] == "fault" and verdict["fault"] != alarm.fault
    if alarm.past or verdict.get("past") or overtaken:
        return alarm
    if verdict.get("recovering"):
        what = in_words(alarm.fault) if alarm.kind is Kind.FAULT else "abnormal behaviour"
        earlier = f"; earlier, {found}" if alarm.blame and (found := finding(alarm.blame[0], states)) else ""
        return replace(alarm, message=f"{alarm.asset} is recovering from {what}{earlier}.")
    blame = [Blame(**culprit, unit=units.get(culprit["sensor"], "")) for culprit in verdict["blamed"]]
    # The sentence keeps to its sensor while that is among the culprits, so that it can be read.
    blame.sort(key=lambda culprit: not alarm.blame or culprit.sensor != alarm.blame[0].sensor)
    if alarm.stage and alarm.blame and blame and blame[0].sensor != alarm.blame[0].sensor:
        blame = [alarm.blame[0], *blame[: BLAMED - 1]]  # what was announced as the news
    if alarm.kind is Kind.DRIFT and verdict["drift_fault"] == alarm.fault:
        alarm = replace(alarm, drift_progress=verdict["drift_progress"], drift_eta_s=verdict["drift_eta_s"])
    elif alarm.kind is Kind.DRIFT:
        alarm = replace(alarm, drift_eta_s=None)
    culprits = tuple(blame) or alarm.blame
    message = _sentence(alarm.asset, alarm.kind, alarm.fault, alarm.drift_eta_s, culprits, states)
    return replace(alarm, blame=culprits, message=message)


def _culprits(verdicts: Verdicts, row: int) -> tuple[list[int], list[str]]:
    """With their symptoms. The sensor by which the alarm got worse is the news, so it comes first."""
    pairs = zip(verdicts.blamed[row].tolist(), verdicts.symptoms[row].tolist(), strict=True)
    blamed = {sensor: SYMPTOM_NAMES[symptom] for sensor, symptom in pairs if sensor >= 0}
    # One that is not blamed may only have been dragged along, and the more so the further a fault has gone.
    news = int(verdicts.alarm_sensor[row])
    if news in blamed or (blamed and news >= 0 and verdicts.alarm_stage[row] == 1):
        blamed = {
            news: "high" if verdicts.actual[row, news] > verdicts.expected[row, news] else "low"
        } | blamed
    return list(blamed)[:BLAMED], list(blamed.values())


def _blame(verdicts: Verdicts, row: int, sensor: int, units: Mapping[str, str], symptom: str) -> Blame:
    name = verdicts.sensors[sensor]
    actual, expected = verdicts.actual[row, sensor], verdicts.expected[row, sensor]
    return Blame(name, _number(actual), _number(expected), units.get(name, ""), symptom)


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _blindness(verdicts: Verdicts, row: int) -> str:
    if verdicts.blindness[row] == Reason.TOO_FEW_SENSORS:
        return f"has lost {verdicts.failed[row].sum()} of its {len(verdicts.sensors)} sensors"
    frozen = verdicts.blindness[row] == Reason.FROZEN
    return "has a dead feed: every value is frozen" if frozen else _NO_READINGS


def _unwatched(asset: str, why: str) -> str:
    return f"{asset} {why}, so it is not being watched."


def _sentence(
    asset: str, kind: Kind, fault: str, eta_s: float | None, blame: tuple[Blame, ...], states: Words
) -> str:
    if kind is Kind.SENSOR:
        names = ", ".join(in_words(culprit.sensor) for culprit in blame[:NAMED_SENSORS])
        more = f" and {len(blame) - NAMED_SENSORS} more" if len(blame) > NAMED_SENSORS else ""
        return f"{asset} has {'a faulty sensor' if len(blame) == 1 else 'faulty sensors'}: {names}{more}."
    symptom = blame[0].symptom if blame else ""
    if kind is Kind.DRIFT:
        text = f"{asset} is drifting toward {in_words(fault)}"
        text += f", about {_duration(eta_s)} away" if eta_s else ""
    elif kind is Kind.FAULT:
        text = f"{asset} has {in_words(fault)}"
    elif symptom in _AGAINST:
        text = f"{asset} is past a hard limit"
    else:
        text = f"{asset} is behaving abnormally, unlike any known fault"
    found = finding(blame[0], states) if blame else ""
    return "; ".join(filter(None, [text, found])) + "." + (_LEAPT if symptom == "leapt" else "")


def finding(blame: Blame, states: Words) -> str:
    """What is wrong with a sensor, if that is known."""
    if named := _named_state(blame, states.get(blame.sensor, ())):
        return named
    if blame.symptom in _IN_WORDS:
        return _IN_WORDS[blame.symptom].format(in_words(blame.sensor))
    if blame.actual is None or blame.expected is None:
        return ""
    actual, expected = _distinct(blame.actual, blame.expected)
    against = _AGAINST.get(blame.symptom, "expected")
    return f"{in_words(blame.sensor)} {f'{actual} {blame.unit}'.strip()}, {against} {expected}"


def _named_state(blame: Blame, words: States) -> str:
    """For a sensor that is in one of its own states: that, and the one nearest its expected value."""
    if blame.actual is None or blame.actual not in range(len(words)):
        return ""
    if blame.symptom in ("unsteady", "standstill"):
        return ""
    actual = expected = words[int(blame.actual)]
    if blame.expected is not None and blame.symptom not in _AGAINST:
        expected = words[min(max(round(blame.expected), 0), len(words) - 1)]
    return f"{in_words(blame.sensor)} is {actual}" + (f", expected {expected}" if expected != actual else "")


def _distinct(actual: float, expected: float) -> tuple[str, str]:
    """Two numbers, with just the decimals that show two digits of their difference."""
    difference = abs(actual - expected)
    if not 1e-9 < difference < 1e12:
        return f"{actual:.4g}", f"{expected:.4g}"
    decimals = max(0, 1 - math.floor(math.log10(difference)))
    return f"{actual:z.{decimals}f}", f"{expected:z.{decimals}f}"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(2, round(seconds))} seconds"
