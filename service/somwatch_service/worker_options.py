"""What can be set on a worker. The service's settings include all of it."""

import base64
import hashlib
import re
import ssl
from dataclasses import dataclass, field
from typing import Annotated, Self

import httpx
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator
from pydantic_settings import NoDecode

from somwatch_service.channels import Channel, parse_channel, split_urls
from somwatch_service.validation import CommaSeparated, Secret

SHORTEST_DEFAULT_S = 60.0  # gateways commonly buffer for ten seconds or more


@dataclass(frozen=True)
class Webhook:
    """Where alarm events are posted. A URL often holds a token, so it is as secret as the key.

    `library_key` is what the Standard Webhooks libraries make of the secret, if that is another key.
    """

    url: str = field(repr=False)
    key: bytes = field(repr=False)
    library_key: bytes = field(default=b"", repr=False)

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


def _notifiable(secret: SecretStr) -> SecretStr:
    parse_channel(secret.get_secret_value())
    return secret


def _linkable(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~%/-]*)?", url):
        raise ValueError("It must be the dashboard's address, as in https://somwatch.plant.example")
    return url


def _authorities(file: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except ssl.SSLError:
        raise ValueError(f"{file} holds no certificate in PEM form") from None
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror}") from None
    return file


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
        notify: Apprise URLs that get announcements as messages. `kinds=` and `assets=` in one choose which.
        remind_after_s: How long an alarm goes unacknowledged before it is repeated there. 0 is never.
        public_url: The dashboard's address, for links. By default the one that `serve` listens on.
        ca_file: Authorities to trust for receivers, besides the system's and the public ones.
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
    notify: Annotated[
        tuple[Annotated[SecretStr, AfterValidator(_notifiable)], ...], NoDecode, BeforeValidator(split_urls)
    ] = ()
    remind_after_s: Annotated[float, Field(ge=0, le=1e8)] = 1800.0
    public_url: Annotated[str, AfterValidator(_linkable)] | None = None
    ca_file: Annotated[str, AfterValidator(_authorities)] | None = None

    @model_validator(mode="after")
    def _can_sign(self) -> Self:
        if self.webhooks and not self._signing_key():
            raise ValueError("Webhooks are signed: set SOMWATCH_WEBHOOK_SECRET to 16 or more characters")
        return self

    def receivers(self) -> list[Webhook]:
        keys = self._signing_key(), self._library_key()
        return [Webhook(url.get_secret_value(), *keys) for url in self.webhooks]

    def channels(self) -> list[Channel]:
        return [parse_channel(url.get_secret_value()) for url in self.notify]

    def silence_s(self, period_s: float | None) -> float:
        return self.no_data_after_s or max(SHORTEST_DEFAULT_S, 5 * (period_s or 0))

    def max_age_s(self, period_s: float | None) -> float:
        default = max(SHORTEST_DEFAULT_S, 10 * (period_s or 0))
        return default if self.tag_max_age_s is None else self.tag_max_age_s

    def _library_key(self) -> bytes:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        try:
            return b"" if secret.startswith("whsec_") else base64.b64decode(secret + "==")
        except ValueError:  # and so the libraries refuse this secret
            return b""

    def _signing_key(self) -> bytes:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if not secret.startswith("whsec_"):
            return secret.encode()
        try:
            encoded = secret.removeprefix("whsec_")
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            raise ValueError(
                "A SOMWATCH_WEBHOOK_SECRET that begins with whsec_ must go on in base64"
            ) from None
