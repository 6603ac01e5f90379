"""Dealing with what a webhook or a notification channel has not got. `/v1/status` lists them."""

import logging

from fastapi import APIRouter

from somwatch_service.api.context import Caller, TheStore
from somwatch_service.api.policy import administrators, operators

router = APIRouter(tags=["Receivers"])
log = logging.getLogger("somwatch")


@router.post("/receivers/{name}/resend", status_code=204)
@operators
def resend(store: TheStore, name: str) -> None:
    """Have everything that waits or was set aside tried again now, whatever `Retry-After` said."""
    store.receivers.resend(name)


@router.post("/receivers/{name}/dismiss", status_code=204)
@administrators
def dismiss(store: TheStore, name: str, by: Caller) -> None:
    """Give up what was set aside, and stop showing what was lost. A removed receiver is forgotten."""
    store.receivers.dismiss(name)
    log.warning("%r dismissed what %s has not got", by, name)
