"""What a model can see, in tables of plain text: as it states it, and as a backtest's trials found it."""

from collections.abc import Container, Iterator

from somwatch.detection.model import Model
from somwatch.detection.sensors.profile import Role
from somwatch.recordings.notes import counted, listed, percent
from somwatch.reports.changes import CHANGES
from somwatch.reports.results import AddedChanges, Backtest, Tally
from somwatch.reports.wording import ReportTable, duration

LISTED_SENSORS = 20  # in a summary; the rest are in `inspect`, the HTML report and the JSON
_MEANING = "The smallest change is the lasting offset that raises an alarm about half the time."
_SHOWN_CHANGES = {"stated": "Caught", "small_step": "Step of 1/3", "step": "Of 1", "large_step": "Of 3"}
_WHY_NONE = {
    Role.CONSTANT: "constant: a change is a sensor alarm",
    Role.COUNTER: "counter: not judged",
    Role.EMPTY: "had no values: not judged",
    Role.OFF: "switched off",
}


def smallest_changes(model: Model, most: int | None = None) -> ReportTable:
    """Each sensor's smallest change. With more than `most` sensors, only the least closely watched."""
    shares, remarks = _shares(model), _remarks(model)
    rows = [
        (sensor, _amount(model, sensor, change), _whole_percent(shares[sensor]), remarks[sensor])
        for sensor in _ordered(model, most)
        for change in [model.smallest_change[sensor]]
    ]
    header = ("Sensor", "Smallest change", "Of its normal range", "Remarks")
    return ReportTable(_title("What it can see", len(rows), model), header, rows, _MEANING)


def added_changes(result: Backtest) -> ReportTable:
    header = ("Change", "Tried", "Caught", "Median time to alarm", "PCA baseline caught")
    if (added := result.added_changes) is None:
        return ReportTable("", header, [])
    rows = [
        (
            CHANGES[change].title,
            f"{tally.tried:,}",
            _whole_percent(tally.share),
            _delay(tally),
            _whole_percent(tally.baseline_caught / tally.tried),
        )
        for change, tally in added.totals.items()
    ]
    lasts = duration(added.lasts_s) if added.lasts_s else counted(added.rows, "reading")
    note = (
        f"Each change was added to one of {counted(len(added.sensors), 'sensor')}, up or down, for {lasts} "
        "in which no alarm had stood. The usual variation is that sensor's standard deviation in these "
        f"readings. {_verdict(added)} Weigh the baseline's share against its false alarms."
    )
    return ReportTable("Changes added to healthy readings", header, rows, note)


def sensors(result: Backtest, most: int | None = None) -> ReportTable:
    """As `smallest_changes`, with how each sensor fared in the trials."""
    model, added = result.model, result.added_changes
    if added is None:
        return smallest_changes(model, most)
    remarks, rows = _remarks(model), []
    for sensor in _ordered(model, most, {*added.blind, *added.overstated, *model.unwatched}, added.sensors):
        stated, remark = _amount(model, sensor, model.smallest_change[sensor]), remarks[sensor]
        if (tried := added.sensors.get(sensor)) is None:
            rows.append((sensor, stated, *"-" * (len(_SHOWN_CHANGES) + 2), remark or "not tried"))
            continue
        at_stated, *steps = (f"{t.caught}/{t.tried}" for t in map(tried.changes.__getitem__, _SHOWN_CHANGES))
        found = ["nearly blind"] * (sensor in added.blind) + ["overstated"] * (sensor in added.overstated)
        usual, delay = _amount(model, sensor, tried.usual_variation), _delay(tried.changes["large_step"])
        rows.append(
            (sensor, stated, at_stated, usual, *steps, delay, "; ".join(filter(None, [remark, *found])))
        )
    caught, *steps = _SHOWN_CHANGES.values()
    header = ("Sensor", "Smallest change", caught, "Usual variation", *steps, "Time to alarm", "Remarks")
    note = f"{_MEANING} Steps are in usual variations, and the time to alarm is the largest's median."
    return ReportTable(_title("What it can see", len(rows), model), header, rows, note)


def warnings(added: AddedChanges | None, events: int) -> Iterator[str]:
    if added is None:
        if not events:
            yield (
                "Nothing here shows that the model would notice a fault: there are no events, and no "
                "quiet stretch of healthy readings to which changes could be added."
            )
        return
    if added.blind:
        yield (
            "The model is nearly blind to these sensors. It missed most steps of three times their "
            f"usual variation: {listed(added.blind, LISTED_SENSORS)}."
        )
    if added.overstated:
        yield (
            "The stated smallest change does not hold for these sensors. Most steps of twice that size "
            f"were missed: {listed(added.overstated, LISTED_SENSORS)}."
        )


def _verdict(added: AddedChanges) -> str:
    if added.stated_holds is None:
        return "These stretches are too short to check the stated smallest changes."
    if added.stated_holds:
        return "On the whole the stated smallest changes hold here, to within a quarter."
    return (
        "On the whole the stated smallest changes do not hold here: most steps a quarter larger were missed."
    )


def _shares(model: Model) -> dict[str, float | None]:
    """Each sensor's smallest change, over the width of its normal range."""
    widths = (model.basis.profile.high - model.basis.profile.low).tolist()
    changes = zip(model.smallest_change.items(), widths, strict=True)
    return {sensor: change / width if change and width else None for (sensor, change), width in changes}


def _ordered(model: Model, most: int | None, *groups: Container[str]) -> list[str]:
    """A few sensors in their own order. Of many, `groups` come first, and then the least closely watched."""
    if len(model.sensors) <= LISTED_SENSORS:
        return list(model.sensors)
    shares = _shares(model)

    def rank(sensor: str) -> list[float]:
        return [*(sensor not in group for group in groups), -(shares[sensor] or 0)]

    return sorted(model.sensors, key=rank)[:most]


def _remarks(model: Model) -> dict[str, str]:
    unwatched, conditions, remarks = set(model.unwatched), set(model.conditions), {}
    for sensor, role in zip(model.sensors, model.basis.profile.role.tolist(), strict=True):
        own = model.settings.of(sensor)
        found = (
            _WHY_NONE.get(role),
            sensor in conditions and "condition: no process alarm",
            sensor in unwatched and "in effect unwatched",
            own.low is not None and f"alarms below {own.low:g}",
            own.high is not None and f"alarms above {own.high:g}",
        )
        remarks[sensor] = "; ".join(remark for remark in found if remark)
    return remarks


def _title(title: str, shown: int, model: Model) -> str:
    total = len(model.sensors)
    return title if shown == total else f"{title}, weakest first ({shown} of {total:,} sensors)"


def _amount(model: Model, sensor: str, amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,g} {model.units.get(sensor, '')}".rstrip()


def _whole_percent(share: float | None) -> str:
    return percent(share if share is None or share < 0.01 else round(share, 2))


def _delay(tally: Tally) -> str:
    if tally.median_delay_s is not None:
        return duration(tally.median_delay_s)
    return "-" if tally.median_delay_rows is None else counted(tally.median_delay_rows, "reading")
