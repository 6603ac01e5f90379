"""Where each asset stands, and which is worse: one rule for REST, metrics, the dashboard and reports."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from somwatch.alarms import Alarm, AlarmState, Kind
from somwatch_service.store import Asset

# Worst first.
AssetState = Literal[
    "fault",
    "unknown",
    "not_watched",
    "no_data",
    "drifting",
    "sensor",
    "unfamiliar",
    "unusual",
    "stopped",
    "normal",
]
ASSET_STATES: tuple[AssetState, ...] = get_args(AssetState)
BLIND: tuple[AssetState, ...] = ("not_watched", "no_data")

_FINDINGS: dict[Kind, AssetState] = {
    Kind.FAULT: "fault",
    Kind.UNKNOWN: "unknown",
    Kind.DRIFT: "drifting",
    Kind.SENSOR: "sensor",
}
# One odd reading must not make a row jump from under the pointer.
_RANKS = {state: ASSET_STATES.index("normal" if state == "unusual" else state) for state in ASSET_STATES}
_PROGRESS_STEPS = 20  # in which drifts are compared, for the same reason
_PRESSING = (
    AlarmState.UNACKNOWLEDGED,
    AlarmState.RETURNED,
    AlarmState.ACKNOWLEDGED,
    AlarmState.SHELVED,
    AlarmState.SUPPRESSED,
    AlarmState.OUT_OF_SERVICE,
)


@dataclass(frozen=True, slots=True)
class AssetStanding:
    """An asset in one word, and what is behind it.

    Attributes:
        state: The worse of `finding` and `blind`. With neither, what its latest reading showed.
        finding: Its worst active alarm, shelved or not. Silence ends none, so this outlasts the data.
        fault: The taught fault that the finding is, or drifts toward.
        blind: Why nothing is known of it now, if so.
        alarm: The state of the open alarm that most needs an operator.
    """

    state: AssetState
    finding: AssetState | None = None
    fault: str | None = None
    blind: AssetState | None = None
    alarm: AlarmState | None = None


Ranked = tuple[Asset, AssetStanding]


def standing_of(asset: Asset, open_alarms: Sequence[Alarm]) -> AssetStanding:
    """It follows the alarms, which have delays and a deadband, so that it does not flicker."""
    verdict = asset.verdict or {}
    blind = _blindness(asset)
    pressing = min((alarm.state for alarm in open_alarms), key=_PRESSING.index) if open_alarms else None
    # A fault in back-filled readings is not the asset's condition now.
    found = [
        (_FINDINGS[alarm.kind], alarm)
        for alarm in open_alarms
        if alarm.active and alarm.kind in _FINDINGS and (not alarm.past or verdict.get("past"))
    ]
    if found:
        finding, alarm = min(found, key=lambda each: _RANKS[each[0]])
        state = blind if blind and _RANKS[blind] < _RANKS[finding] else finding
        fault = alarm.fault if alarm.kind in (Kind.FAULT, Kind.DRIFT) else None
        return AssetStanding(state, finding, fault, blind, pressing)
    if blind:
        state = blind
    elif verdict.get("unfamiliar"):
        state = "unfamiliar"
    else:
        state = verdict["state"] if verdict["state"] in ("normal", "stopped") else "unusual"
    return AssetStanding(state, None, None, blind, pressing)


def worst_first(assets: Iterable[Asset], open_alarms: Iterable[Alarm]) -> list[Ranked]:
    """By state, then finding, then how near a drift is to its fault, then name."""
    boards = defaultdict(list)
    for alarm in open_alarms:
        boards[alarm.stream, alarm.asset].append(alarm)
    fleet = [(asset, standing_of(asset, boards.get((asset.stream, asset.asset), ()))) for asset in assets]
    nearness = _nearness([asset for asset, standing in fleet if standing.finding == "drifting"])

    def rank(each: Ranked) -> tuple[object, ...]:
        name, standing = each[0].asset, each[1]
        finding = _RANKS[standing.finding or "normal"]
        return _RANKS[standing.state], finding, nearness.get(name, ()), by_name(name)

    return sorted(fleet, key=rank)


def count_states(fleet: Iterable[Ranked]) -> dict[str, int]:
    """Each asset counts once."""
    return dict.fromkeys(ASSET_STATES, 0) | Counter[str](standing.state for _, standing in fleet)


def count_blind(fleet: Iterable[Ranked]) -> dict[str, int]:
    """Including those that are counted under a fault."""
    return dict.fromkeys(BLIND, 0) | Counter[str](standing.blind for _, standing in fleet if standing.blind)


@lru_cache(maxsize=2**15)
def by_name(name: str) -> str:
    """Text that sorts Pump 9 before Pump 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()) + "\0" + name


def _blindness(asset: Asset) -> AssetState | None:
    if not asset.watched:
        return "not_watched"
    verdict = asset.verdict
    unjudged = not verdict or verdict["state"] == "no_data" or "no_data" in verdict["alarms"]
    return "no_data" if asset.silent or unjudged else None


def _nearness(drifting: Iterable[Asset]) -> dict[str, tuple[float, int]]:
    """Soonest first. A drift with no forecast is taken to be as near as any that has come less far."""
    drifts = []
    for asset in drifting:
        verdict = asset.verdict or {}
        steps, eta_s = _PROGRESS_STEPS * (verdict.get("drift_progress") or 0), verdict.get("drift_eta_s")
        drifts.append((round(steps), eta_s is not None, float(eta_s or 0), asset.asset))
    soonest_s, keys = math.inf, {}
    for steps, forecast, eta_s, name in sorted(drifts):
        keys[name] = eta_s if forecast else soonest_s, -int(steps)
        soonest_s = min(soonest_s, keys[name][0])
    return keys
