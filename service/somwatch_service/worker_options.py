"""What can be set on a worker. The service's settings include all of it."""

import base64
import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Self

import httpx
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator
from pydantic_settings import NoDecode

from somwatch_service.validation import CommaSeparated, Secret

SHORTEST_DEFAULT_S = 60.0  # gateways commonly buffer for ten seconds or more


@dataclass(frozen=True)
class Webhook:
    """Where alarm events are posted. A URL often holds a token, so it is as secret as the key."""

    url: str = field(repr=False)
    key: bytes = field(repr=False)

    @property
    def name(self) -> str:
        """Safe to show in logs and metrics."""
        return f"{httpx.URL(self.url).host}-{hashlib.sha256(self.url.encode()).hexdigest()[:8]}"


def _postable(secret: SecretStr) -> SecretStr:
    # By the client's own parser. The URL stays as typed, since its hash names the webhook's outbox.
    try:
        url = httpx.URL(secret.get_secret_value())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("A webhook's URL must begin with http:// or https:// and name a host")
    return secret


class WorkerOptions(BaseModel):
    """Workers on the same stream should be given the same options.

    Attributes:
        no_data_after_s: The silence that raises `no_data`. By default five sampling periods, at least 60 s,
            and more for an asset that usually pauses for longer.
        tag_max_age_s: How long a tag's last value stands in, unless tags are sent on change. By default
            ten periods, at least 60 s.
        lease_s: How long a dead worker's streams wait for another.
        max_assets: On one stream. Entries of further assets become dead letters.
        trail_rows: Recent readings kept for each asset. Evidence has half this many before an alarm, and
            up to this many during it.
        trim: Also trim what has been read from streams whose name does not begin with `somwatch:`.
        webhooks: URLs that get every alarm event.
        webhook_secret: Signs with its own bytes; or, in the form of Standard Webhooks, with what follows
            `whsec_` in base64.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    no_data_after_s: Annotated[float, Field(ge=0.1, le=1e9)] | None = None
    tag_max_age_s: Annotated[float, Field(ge=0, le=1e9)] | None = None
    lease_s: Annotated[float, Field(ge=0.5, le=600)] = 5.0
    max_assets: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000
    trail_rows: Annotated[int, Field(ge=10, le=600)] = 200
    trim: bool = False
    webhooks: Annotated[
        tuple[Annotated[SecretStr, AfterValidator(_postable)], ...], NoDecode, CommaSeparated
    ] = ()
    webhook_secret: Secret | None = None

    @model_validator(mode="after")
    def _can_sign(self) -> Self:
        if self.webhooks and not self._signing_key():
            raise ValueError("Webhooks are signed: set SOMWATCH_WEBHOOK_SECRET to 16 or more characters")
        return self

    def receivers(self) -> list[Webhook]:
        return [Webhook(url.get_secret_value(), self._signing_key()) for url in self.webhooks]

    def silence_s(self, period_s: float | None) -> float:
        return self.no_data_after_s or max(SHORTEST_DEFAULT_S, 5 * (period_s or 0))

    def max_age_s(self, period_s: float | None) -> float:
        default = max(SHORTEST_DEFAULT_S, 10 * (period_s or 0))
        return default if self.tag_max_age_s is None else self.tag_max_age_s

    def _signing_key(self) -> bytes:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if not secret.startswith("whsec_"):
            return secret.encode()
        try:
            return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except ValueError:
            raise ValueError(
                "A SOMWATCH_WEBHOOK_SECRET that begins with whsec_ must go on in base64"
            ) from None
