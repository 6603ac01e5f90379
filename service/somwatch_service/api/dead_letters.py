"""Stream entries that could not be used."""

import logging
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from somwatch_service.api.context import Caller, TheStore
from somwatch_service.api.policy import administrators, operators, readers
from somwatch_service.api.replies import Json
from somwatch_service.store import DeadLetter
from somwatch_service.store.records import MAX_PAGE

router = APIRouter(tags=["Readings"])
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeadLetters:
    """`total` is how many are kept."""

    dead_letters: list[DeadLetter]
    total: int


class ChosenLetters(BaseModel):
    ids: list[str] = Field(min_length=1, max_length=MAX_PAGE)


@dataclass(frozen=True)
class HandledLetters:
    """`handled` leaves out those that were already gone and, for a retry, those that are not `retryable`."""

    handled: int


@router.get("/dead-letters", response_model=DeadLetters)
@readers
def list_dead_letters(store: TheStore, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100) -> Json:
    """The newest stream entries that could not be used, each with the reason."""
    return Json(DeadLetters(store.dead_letters.newest(limit), store.dead_letters.count()))


@router.post("/dead-letters/retry", response_model=HandledLetters)
@operators
def retry_dead_letters(store: TheStore, chosen: ChosenLetters) -> Json:
    """Put them back on their streams, with their own times. One that fails again is a new dead letter."""
    return Json(HandledLetters(store.dead_letters.retry(chosen.ids)))


@router.post("/dead-letters/dismiss", response_model=HandledLetters)
@administrators
def dismiss_dead_letters(store: TheStore, caller: Caller, chosen: ChosenLetters) -> Json:
    """Delete them. The counts of rejected entries stay."""
    dismissed = store.dead_letters.dismiss(chosen.ids)
    log.info("%r dismissed %d dead letters.", caller, dismissed)
    return Json(HandledLetters(dismissed))
