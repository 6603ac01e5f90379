"""The service's settings: command-line options, else `SOMWATCH_*` variables, else secret files."""

import ipaddress
import os
import socket
from enum import IntEnum
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from somwatch.errors import InputError
from somwatch_service.validation import CommaSeparated, Secret, describe
from somwatch_service.worker_options import WorkerOptions

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


_Names = Annotated[tuple[str, ...], NoDecode, CommaSeparated]
_Port = Annotated[int, Field(ge=0, le=65535)]
_Count = Annotated[int, Field(ge=1)]


class AccessRole(IntEnum):
    """Each role may do all that the ones before it may."""

    READ = 1
    OPERATE = 2
    ADMIN = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class ServiceSettings(BaseSettings, WorkerOptions):
    """docs/service.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix="SOMWATCH_", env_ignore_empty=True)

    redis_url: SecretStr | None = None
    streams: _Names = ()
    # Unlike pathlib's, this expansion does not fail for a user with no home, who may not need the folder.
    data_dir: Path = Field(default_factory=lambda: Path(expanduser("~/.local/share/somwatch")))  # noqa: PTH111
    sources: Path | None = None
    private_redis_port: _Port | None = None
    private_redis_memory_mb: _Count = 1024
    private_redis_url_copy: Path | None = None

    host: str = "127.0.0.1"
    port: _Port = 8000
    allowed_hosts: _Names = ()
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    read_token: Secret | None = None
    operate_token: Secret | None = None
    admin_token: Secret | None = None
    metrics_max_assets: Annotated[int, Field(ge=0)] = 1000

    # Retention, for each stream. None leaves the store's own default.
    keep_alarms: _Count | None = None
    keep_evidence: _Count | None = None
    keep_events: _Count | None = None
    keep_dead_letters: _Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.tokens.values())) < len(self.tokens):
            raise ValueError("The read, operate and admin tokens must differ")
        if not self.redis_url and self.data_dir.parts[:1] == ("~",):
            raise ValueError("There is no home folder to put in place of ~. Give --data-dir a full path")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("SOMWATCH_TLS_KEY needs SOMWATCH_TLS_CERTIFICATE")
        return self

    @property
    def tokens(self) -> dict[AccessRole, str]:
        given = {
            AccessRole.READ: self.read_token,
            AccessRole.OPERATE: self.operate_token,
            AccessRole.ADMIN: self.admin_token,
        }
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

    def address(self, port: int) -> str:
        """Where a message's link leads."""
        host = self.host
        if host in ("0.0.0.0", "::"):
            host = self.allowed_hosts[0] if self.allowed_hosts else socket.gethostname()
        scheme = "https" if self.tls_certificate else "http"
        return self.public_url or f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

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
        problems = error.errors()
        variable = next((f"SOMWATCH_{str(name).upper()}" for name in problems[0]["loc"]), None)
        raise InputError(describe(problems, variable)) from None
