"""The report on a period."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import HTMLResponse

from somwatch.reports.document import POLICY
from somwatch_service.api.context import TheStore
from somwatch_service.api.policy import Lane, Policy
from somwatch_service.reporting import DAYS, MOST_DAYS, PeriodChoice, gather
from somwatch_service.settings import AccessRole

router = APIRouter(tags=["History"])


@router.get("/report", response_class=HTMLResponse)
@Policy(AccessRole.READ, lane=Lane.REPORTS)
def get_report(
    store: TheStore,
    month: Annotated[str | None, Query(description="Such as `2025-03`.")] = None,
    since: datetime | None = None,
    until: Annotated[datetime | None, Query(description="Not included. By default, now.")] = None,
    days: Annotated[float | None, Query(gt=0, le=MOST_DAYS, description=f"By default {DAYS}.")] = None,
    timezone: Annotated[str, Query(description="Of the report, and of times that name no zone.")] = "UTC",
    asset: Annotated[str, Query(max_length=200, description="A name, or a pattern such as `Pump *`.")] = "",
) -> HTMLResponse:
    """One printable page that needs nothing else: health, findings, time not watched and alarm load."""
    from somwatch.reports.period.page import to_html  # matplotlib, which most processes never need

    report = gather(store, PeriodChoice(month, since, until, days, timezone), asset)
    headers = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'"}
    return HTMLResponse(to_html(report).encode(errors="replace"), headers=headers)
