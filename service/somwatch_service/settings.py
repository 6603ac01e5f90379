"""The service's settings: command-line options, else `SOMWATCH_*` variables, else secret files."""

import ipaddress
import os
import re
from enum import IntEnum
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from somwatch.errors import InputError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def _strong(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,}", secret.get_secret_value()):
        raise ValueError("It must have at least 16 characters, in ASCII and without spaces")
    return secret


_Secret = Annotated[SecretStr, AfterValidator(_strong)]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Port = Annotated[int, Field(ge=0, le=65535)]
_Count = Annotated[int, Field(ge=1)]


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    READ = 1
    OPERATE = 2
    ADMIN = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class ServiceSettings(BaseSettings):
    """docs/service.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix="SOMWATCH_", env_ignore_empty=True, frozen=True)

    redis_url: SecretStr | None = None
    streams: Annotated[tuple[str, ...], NoDecode] = ()
    # Unlike pathlib's, this expansion does not fail for a user with no home, who may not need the folder.
    data_dir: Path = Field(default_factory=lambda: Path(expanduser("~/.local/share/somwatch")))  # noqa: PTH111
    private_redis_port: _Port | None = None
    private_redis_memory_mb: _Count = 1024

    host: str = "127.0.0.1"
    port: _Port = 8000
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    read_token: _Secret | None = None
    operate_token: _Secret | None = None
    admin_token: _Secret | None = None
    metrics_max_assets: Annotated[int, Field(ge=0)] = 1000

    # Retention, for each stream. None leaves the store's own default.
    keep_alarms: _Count | None = None
    keep_evidence: _Count | None = None
    keep_events: _Count | None = None
    keep_dead_letters: _Count | None = None

    # The worker's options. None leaves the worker's own default.
    no_data_after_s: _Seconds | None = None
    tag_max_age_s: _Seconds | None = None
    lease_s: _Seconds | None = None
    max_assets: _Count | None = None
    trim: bool | None = None
    webhooks: Annotated[tuple[SecretStr, ...], NoDecode] = ()  # their paths often hold a key
    webhook_secret: _Secret | None = None

    @field_validator("streams", "allowed_hosts", "webhooks", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if isinstance(value, str):
            return [item.strip() for item in value.split(",") if item.strip()]
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.tokens.values())) < len(self.tokens):
            raise ValueError("The read, operate and admin tokens must differ")
        if self.webhooks and not self.webhook_secret:
            raise ValueError("Webhooks are signed: set SOMWATCH_WEBHOOK_SECRET to 16 or more characters")
        if not all(url.get_secret_value().startswith(("http://", "https://")) for url in self.webhooks):
            raise ValueError("A webhook must be an http:// or https:// URL")
        if not self.redis_url and self.data_dir.parts[:1] == ("~",):
            raise ValueError("There is no home folder to put in place of ~. Give --data-dir a full path")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("SOMWATCH_TLS_KEY needs SOMWATCH_TLS_CERTIFICATE")
        return self

    @property
    def tokens(self) -> dict[Role, str]:
        given = {Role.READ: self.read_token, Role.OPERATE: self.operate_token, Role.ADMIN: self.admin_token}
        return {role: token.get_secret_value() for role, token in given.items() if token}

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def served_hosts(self) -> frozenset[str] | None:
        """The Host names to answer to. None is any: off loopback the tokens do that job."""
        if not self.loopback and not self.allowed_hosts:
            return None
        return frozenset(name.lower() for name in (*LOOPBACK_NAMES, self.host, *self.allowed_hosts))

    def check_exposure(self) -> None:
        """Refuse to listen where others can reach the service, unless they need a token."""
        if not self.loopback and not self.tokens:
            raise InputError(
                f"Listening on {self.host} needs tokens. Set SOMWATCH_READ_TOKEN, SOMWATCH_OPERATE_TOKEN and "
                "SOMWATCH_ADMIN_TOKEN, each from `openssl rand -hex 24`."
            )


def load_settings(**options: Any) -> ServiceSettings:
    """The settings, with the command-line options that were given (not None) taking precedence."""
    given = {name: value for name, value in options.items() if value is not None}
    given["_secrets_dir"] = os.environ.get("SOMWATCH_SECRETS_DIR") or None
    try:
        return ServiceSettings(**given)
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a secret.
        first = error.errors()[0]
        where = f"SOMWATCH_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise InputError(f"{where}{first['msg'].removeprefix('Value error, ')}.") from None
