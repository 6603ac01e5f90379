"""An asset's trend for a spreadsheet."""

import math
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from starlette.responses import Response

from somwatch.detection.verdicts import STATE_NAMES, iso_time
from somwatch_service.api.context import TheStore, Time
from somwatch_service.api.policy import readers
from somwatch_service.api.replies import fields_of
from somwatch_service.spreadsheets import (
    BYTE_ORDER_MARK,
    as_csv,
    as_plain_text,
    as_spreadsheet_time,
    named_zone,
)
from somwatch_service.store.trends import MAX_POINTS

router = APIRouter(tags=["Assets"])


@router.get(
    "/assets/{asset:path}/trend.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
@readers
def export_trend(
    store: TheStore,
    asset: str,
    since: Annotated[Time | None, Query(description="By default a day before `until`.")] = None,
    until: Annotated[Time | None, Query(description="By default just after the latest reading.")] = None,
    sensor: Annotated[list[str] | None, Query(description="By default every sensor.")] = None,
    points: Annotated[int, Query(ge=1, le=MAX_POINTS, description="The most rows to give.")] = MAX_POINTS,
    excel: Annotated[bool, Query(description="With the encoding and the dates that Excel reads.")] = False,
    zone: Annotated[str, Query(max_length=64, description="Of those dates, as in Europe/Oslo.")] = "UTC",
    delimiter: Annotated[Literal[",", ";"], Query(description="With `;`, decimals follow a comma.")] = ",",
) -> Response:
    """The trend as CSV, with a row for each step that has readings."""
    local = named_zone(zone) if excel else None
    found = store.trends.of(asset, since, until, sensor or ["*"], points).series
    version = store.models.catalog().resolve(asset)
    units = version.units if version else {}
    steps = found.readings > 0
    decimal_mark = "," if delimiter == ";" else "."

    times = [
        as_spreadsheet_time(datetime.fromtimestamp(time, UTC), local) if local else iso_time(time)
        for time in found.times[steps].tolist()
    ]
    headings = [f"time ({zone})" if local else "time", "readings", "state"]
    states = [STATE_NAMES[code] if code >= 0 else "" for code in found.state[steps].tolist()]
    columns = [times, found.readings[steps].tolist(), states]
    bands = [("score", "", found.score), ("drift", "", found.drift)]
    bands += [(name, units.get(name, ""), band) for name, band in found.sensors.items()]
    for name, unit, band in bands:
        for figure, values in fields_of(band).items():
            headings.append(as_plain_text(f"{name} {figure}" + (f" ({unit})" if unit else "")))
            columns.append([_number(value, decimal_mark) for value in values[steps].tolist()])

    text = BYTE_ORDER_MARK * excel + as_csv([headings, *zip(*columns, strict=True)], delimiter)
    headers = {"Content-Disposition": 'attachment; filename="trend.csv"'}
    return Response(text, media_type="text/csv", headers=headers)


def _number(value: float, decimal_mark: str) -> str:
    """To the 15 digits that a spreadsheet keeps."""
    return f"{value:.15g}".replace(".", decimal_mark) if math.isfinite(value) else ""
