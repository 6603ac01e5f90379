"""What `somwatch inspect` says about a recording."""

from collections.abc import Mapping

import typer

from somwatch.recordings.notes import counted, quoted
from somwatch.recordings.surveying import SensorSurvey, Survey
from somwatch.reports.wording import clock, duration
from somwatch_service.cli.remote import print_table


def print_survey(survey: Survey, timezone: str) -> None:
    typer.echo(f"{survey.name}: {counted(survey.rows, 'row')} of {counted(len(survey.sensors), 'sensor')}")
    if survey.start is not None and survey.end is not None:
        every = f", every {duration(survey.interval_s)}" if survey.interval_s else ""
        typer.echo(
            f"From {clock(survey.start, timezone)} to {clock(survey.end, timezone)} ({timezone}){every}"
        )
    if survey.gaps:
        start, end = survey.gaps[0]
        gaps = counted(len(survey.gaps), "gap")
        typer.echo(f"{gaps} in time; the longest is {duration(end - start)} from {clock(start, timezone)}")
    for title, counts in (("Assets", survey.assets), ("Labels", survey.labels)):
        if counts:
            typer.echo(f"{title}: {_counts(counts)}")
    typer.echo()
    headings = ("SENSOR", "UNIT", "COVERAGE", "LOWEST", "MEDIAN", "HIGHEST", "EVERY", "REMARKS")
    print_table(headings, (_row(sensor, timezone) for sensor in survey.sensors))


def _row(sensor: SensorSurvey, timezone: str) -> tuple[str, ...]:
    remarks = [] if sensor.kind == "measured" else [sensor.kind]
    if sensor.status:
        remarks.append(_counts(sensor.status, 3))
    if sensor.wild:
        remarks.append(counted(sensor.wild, "wild value"))
    if sensor.frozen:
        longest = sensor.frozen[0]
        times = "" if len(sensor.frozen) == 1 else f" {len(sensor.frozen)} times, longest"
        since = "" if longest.start is None else f" from {clock(longest.start, timezone)}"
        remarks.append(f"frozen{times} for {longest.readings:,} readings{since}")
    # Rounded down, so that 100% means every row.
    coverage = f"{int(sensor.coverage * 1000) / 10:g}%"
    values = ("" if value is None else f"{value:z.6g}" for value in (sensor.low, sensor.median, sensor.high))
    every = duration(sensor.interval_s) if sensor.interval_s else ""
    return (sensor.name, sensor.unit, coverage, *values, every, "; ".join(remarks))


def _counts(counts: Mapping[str, int], most: int = 12) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    shown = ", ".join(f"{quoted(name)} ({count:,})" for name, count in ranked[:most])
    return shown if len(ranked) <= most else f"{shown} and {len(ranked) - most} more"
