"""What `somwatch train` and `somwatch inspect` say about a model."""

from dataclasses import asdict

import typer

from somwatch import Model
from somwatch.detection.remarks import unwatched_warnings
from somwatch.detection.summary import Difference, FaultSummary, Upset
from somwatch.detection.verdicts import iso_time
from somwatch.recordings.notes import counted, listed, percent
from somwatch.reports import sight
from somwatch.reports.wording import clock, duration
from somwatch_service.cli.remote import print_table

_ATTRIBUTES = (
    "sensors", "units", "faults", "advice", "period_s", "settings", "summary", "digest",
    "smallest_change", "unwatched", "conditions",
)  # fmt: skip


def model_facts(model: Model) -> dict[str, object]:
    """What `inspect --json` gives."""
    return {name: getattr(model, name) for name in _ATTRIBUTES} | {
        "regions": model.regions(),
        "local_models": model.local_models,
        "upsets": [_with_iso_times(upset) for upset in model.summary.upsets],
        "baselines": {
            asset: {"rows": own.rows, "offset": dict(zip(model.sensors, own.offset.tolist(), strict=True))}
            for asset, own in model.baselines.items()
        },
    }


def _with_iso_times(upset: Upset) -> dict[str, object]:
    ends = {"start": upset.start, "end": upset.end}
    return asdict(upset) | {name: iso_time(time) for name, time in ends.items() if time is not None}


def print_summary(model: Model, timezone: str, every_sensor: bool = False) -> None:
    """What was learned, how well it did on time that was held out, and what it can see."""
    summary = model.summary
    every = f", one every {duration(model.period_s)}" if model.period_s else ""
    typer.echo(
        f"Learned from {counted(summary.rows, 'row')} of {counted(len(model.sensors), 'sensor')}{every}."
    )
    if summary.spans:
        first, last = min(start for start, _ in summary.spans), max(end for _, end in summary.spans)
        typer.echo(f"History: {clock(first, timezone)} to {clock(last, timezone)} ({timezone})")
    typer.echo(
        f"Normal: {counted(summary.normal_rows, 'row')}. On held-out time, {percent(summary.flagged)} "
        "of them pass the limit; an alarm needs several together."
    )
    if summary.faults:
        typer.echo("\nFaults, on held-out time:")
        headings = ("FAULT", "ROWS", "FOUND", "NAMED RIGHT", "CONFUSED WITH", "EARLY WARNING")
        print_table(headings, map(_fault_row, summary.faults))
    else:
        typer.echo("No faults were labelled, so whatever is abnormal will be called unknown.")
    table = sight.smallest_changes(model, None if every_sensor else sight.LISTED_SENSORS)
    typer.echo(f"\n{table.title}:")
    print_table([heading.upper() for heading in table.header], table.rows)
    rest = " `somwatch inspect MODEL` lists every sensor." if len(table.rows) < len(model.sensors) else ""
    typer.echo(table.note + rest)
    for warning in dict.fromkeys([*summary.warnings, *unwatched_warnings(model)]):
        typer.echo(f"\nWarning: {warning}")


def print_regions(model: Model) -> None:
    """Each region of the map in the sensors' own terms, and the advice for each fault."""
    shape = "x".join(map(str, model.map.lattice.shape))
    typer.echo(f"\nRegions of the {shape} map:")
    rows: list[tuple[object, ...]] = []
    for region in model.regions():
        first, *more = [_difference(model, each) for each in region.sensors] or ["near the normal average"]
        rows.append((region.cluster, region.label, len(region.units), first))
        rows += [("", "", "", text) for text in more]
    print_table(("CLUSTER", "LABEL", "UNITS", "WHAT SETS IT APART"), rows)
    if model.advice:
        typer.echo()
        print_table(("FAULT", "ADVICE"), model.advice.items())
    settings = model.settings
    running = f"; running when {settings.run_condition}" if settings.run_condition else ""
    typer.echo(f"\nNormal operation has {counted(model.local_models, 'local model')}.")
    if model.baselines:
        typer.echo(f"Assets with a baseline: {listed(model.baselines, 20)}.")
    print_tags(model)
    typer.echo(f"Sensitivity {settings.sensitivity}{running}. Model {model.digest[:12]}.")


def print_tags(model: Model) -> None:
    if model.tags.table:
        tags = counted(len({tag for _, _, tag in model.tags.lines()}), "tag")
        typer.echo(f"A table maps {tags} of {listed(model.tags.table, 20)}.")
    if model.tags.pattern:
        typer.echo(f"Tags follow the pattern {model.tags.pattern!r}.")


def _fault_row(fault: FaultSummary) -> tuple[str, ...]:
    shares = percent(fault.found), percent(fault.named)
    return (
        fault.name,
        f"{fault.rows:,}",
        *shares,
        fault.confused_with or "-",
        "yes" if fault.drifts else "no",
    )


def _difference(model: Model, difference: Difference) -> str:
    value = f"{_figure(difference.value, difference)} {model.units.get(difference.sensor, '')}".rstrip()
    side = "high" if difference.deviations > 0 else "low"
    return f"{difference.sensor} {side}: {value}, normally {_figure(difference.normal, difference)}"


def _figure(value: float, difference: Difference) -> str:
    """With the fewest digits, from three, that still tell the region from normal."""
    apart = (k for k in range(3, 12) if f"{difference.value:.{k - 1}g}" != f"{difference.normal:.{k - 1}g}")
    return f"{float(f'{value:.{next(apart, 12)}g}'):.12g}"
