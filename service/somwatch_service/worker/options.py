"""What can be set on a worker."""

import base64
import hashlib
from dataclasses import dataclass, field

import httpx

from somwatch.errors import InputError

SHORTEST_DEFAULT_S = 60.0  # gateways commonly buffer for ten seconds or more


@dataclass(frozen=True)
class Webhook:
    """Where alarm events are posted. A URL often holds a token, so it is as secret as the key."""

    url: str = field(repr=False)
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("A webhook's URL must begin with http:// or https:// and name a host.")
        if not self.key:
            raise InputError("A webhook needs a secret to sign with.")

    @property
    def key(self) -> bytes:
        """The secret's own bytes; or, in the form of Standard Webhooks, what follows `whsec_` in base64."""
        if not self.secret.startswith("whsec_"):
            return self.secret.encode()
        try:
            return base64.b64decode(self.secret.removeprefix("whsec_"), validate=True)
        except ValueError:
            raise InputError("A webhook secret that begins with whsec_ must go on in base64.") from None

    @property
    def name(self) -> str:
        """Safe to show in logs and metrics."""
        return f"{httpx.URL(self.url).host}-{hashlib.sha256(self.url.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class WorkerOptions:
    """Workers on the same stream should be given the same options.

    Attributes:
        no_data_after_s: The silence that raises `no_data`. By default five sampling periods, at least 60 s.
        tag_max_age_s: How long a tag's last value stands in. By default ten periods, at least 60 s.
        lease_s: How long a dead worker's streams wait for another.
        max_assets: On one stream. Entries of further assets become dead letters.
        trail_rows: Recent readings kept for each asset. Evidence has half this many before an alarm, and
            up to this many during it.
        trim: Also trim what has been read from streams whose name does not begin with `somwatch:`.
    """

    no_data_after_s: float | None = None
    tag_max_age_s: float | None = None
    lease_s: float = 5.0
    max_assets: int = 20_000
    trail_rows: int = 200
    trim: bool = False
    webhooks: tuple[Webhook, ...] = ()

    def __post_init__(self) -> None:
        ranges = {
            "no_data_after_s": (0.1, 1e9),
            "tag_max_age_s": (0, 1e9),
            "lease_s": (0.5, 600),
            "max_assets": (1, 1_000_000),
            "trail_rows": (10, 600),
        }
        for name, (lowest, highest) in ranges.items():
            value = getattr(self, name)
            if value is not None and not lowest <= value <= highest:
                raise InputError(f"{name} is {value}; it must be from {lowest} to {highest:.0f}.")

    def silence_s(self, period_s: float | None) -> float:
        return self.no_data_after_s or max(SHORTEST_DEFAULT_S, 5 * (period_s or 0))

    def max_age_s(self, period_s: float | None) -> float:
        default = max(SHORTEST_DEFAULT_S, 10 * (period_s or 0))
        return default if self.tag_max_age_s is None else self.tag_max_age_s
