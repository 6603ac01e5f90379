"""The one rule for an asset's state and its place in the fleet."""

from dataclasses import replace
from datetime import UTC, datetime

from somwatch.alarms import Alarm, AlarmState, Kind
from somwatch_service.standing import count_blind, count_states, worst_first
from somwatch_service.store import Asset

NOW = datetime(2025, 3, 1, tzinfo=UTC)


def asset(name, silent=False, **verdict):
    verdict = {"state": "normal", "alarms": [], **verdict}
    return Asset(name, "s", "m:1", 1, 0, NOW, silent, 60, verdict, (), ())


def alarm(name, kind, **more):
    times = dict.fromkeys(("raised_at", "created_at", "updated_at"), NOW)
    made = Alarm(id=name, stream="s", asset=name, kind=kind, state=AlarmState.SHELVED, active=True, **times)
    return replace(made, fault="wear", **more)


def names(fleet):
    return [found.asset for found, _ in fleet]


def test_trouble_outlasts_silence_and_back_fill_is_not_the_present():
    assets = [asset(name, silent=True) for name in ("a quiet", "b drift", "c fault")]
    assets += [replace(asset("d unknown"), watched=False), asset("Pump 10", state="fault"), asset("pump 9")]
    alarms = [alarm("b drift", Kind.DRIFT), alarm("c fault", Kind.FAULT), alarm("d unknown", Kind.UNKNOWN)]
    alarms += [alarm("pump 9", Kind.FAULT, past=True), alarm("a quiet", Kind.FAULT, active=False)]
    fleet = worst_first(assets, alarms)
    assert [(found.asset, each.state, each.fault, each.blind) for found, each in fleet] == [
        ("c fault", "fault", "wear", "no_data"),
        ("d unknown", "unknown", None, "not_watched"),
        ("b drift", "no_data", "wear", "no_data"),
        ("a quiet", "no_data", None, "no_data"),
        ("pump 9", "normal", None, None),
        ("Pump 10", "unusual", None, None),
    ]
    assert sum(count_states(fleet).values()) == len(assets)
    assert count_blind(fleet) == {"not_watched": 1, "no_data": 3}


def test_drifts_come_soonest_first_and_one_with_no_forecast_leads_those_less_far():
    drifts = {"a": (0.1, None), "b": (0.17, None), "c": (0.17, 9000), "d": (0.73, None), "e": (0.9, 99_000)}
    drifts["f"] = 0.8, 60
    assets = [asset(name, drift_progress=far, drift_eta_s=eta) for name, (far, eta) in drifts.items()]
    assert names(worst_first(assets, [alarm(name, Kind.DRIFT) for name in drifts])) == list("fdceba")
