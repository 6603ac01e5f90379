"""The sources file. docs/sources.md describes each setting."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import quoted
from somwatch_service.bridges.mqtt.topics import TopicPattern
from somwatch_service.bridges.spelling import suggestion
from somwatch_service.names import MAX_NAME, check_name
from somwatch_service.validation import describe

MOST_SOURCES = 200  # in one file; each has a thread and a connection
MOST_NAMES = 5000  # in one source's table


def _existing(path: Path, info: ValidationInfo) -> Path:
    found = Path(info.context or "") / os.path.expanduser(path)  # noqa: PTH111 - this one never raises
    if not os.path.isfile(found):  # noqa: PTH113 - nor does this
        raise ValueError(f"There is no file {str(found)!r}")
    return found


def _flat(table: object) -> object:
    """Two slips that are valid TOML."""
    for name, value in table.items() if isinstance(table, dict) else ():
        if isinstance(value, dict):
            raise ValueError(f"A name that begins {quoted(name + '.')} has a dot, so put it in quotes")
        if name in OpcuaSource.model_fields and not isinstance(value, str):
            raise ValueError(f"{quoted(name)} is a setting, and belongs above this table's heading")
    return table


def _distinct(table: dict[str, str]) -> dict[str, str]:
    for name, count in Counter(map(plain_name, table)).items():
        if count > 1:
            raise ValueError(f"The sensor {quoted(name)} is there twice")
    return table


_File = Annotated[Path, AfterValidator(_existing)]
_Name = Annotated[str, AfterValidator(lambda name: check_name("given", name))]
_Table = Annotated[
    dict[_Name, str],
    Field(min_length=1, max_length=MOST_NAMES),
    BeforeValidator(_flat),
    AfterValidator(_distinct),
]


class Endpoint(BaseModel):
    """Where a broker or a server is, and how to get in."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)
    PORTS: ClassVar[Mapping[str, int]]  # by scheme

    url: SecretStr  # it may hold a password
    username: str | None = None
    password: SecretStr | None = None
    password_file: _File | None = None
    password_env: str | None = None
    certificate: _File | None = None
    key: _File | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            # A password with a bare / or # would end up in the host or the path, and so in the log.
            stray = "@" in parts.path or parts.query or parts.fragment
            if parts.scheme in cls.PORTS and parts.hostname and parts.port != 0 and not stray:
                parts.hostname.encode("idna")
                return url
        except ValueError:  # whose message can quote the password
            pass
        forms = " or ".join(f"{scheme}://HOST:{port}" for scheme, port in cls.PORTS.items())
        raise ValueError(f"It must look like {forms}. Give a password with / ? or # as `password`")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        ways = [
            way for way in (self.parts.password, self.password, self.password_file, self.password_env) if way
        ]
        if len(ways) > 1:
            raise ValueError("Give the password once: in the URL, password, password_file or password_env")
        if ways and not self.user:
            raise ValueError("A password needs a username")
        if bool(self.certificate) != bool(self.key):
            raise ValueError("The certificate and its key go together")
        self.secret()
        return self

    @cached_property
    def parts(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    @property
    def port(self) -> int:
        return self.parts.port or self.PORTS[self.parts.scheme]

    @property
    def address(self) -> str:
        host = self.parts.hostname or ""
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    @property
    def shown_url(self) -> str:
        return f"{self.parts.scheme}://{self.address}{self.parts.path}"

    @property
    def user(self) -> str | None:
        return self.username or unquote(self.parts.username or "") or None

    def secret(self) -> str | None:
        """The password. A file is read anew each time, so that a change needs no restart."""
        if self.password_file:
            try:
                return self.password_file.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError):
                raise InputError(f"{self.password_file} cannot be read as text in UTF-8.") from None
        if self.password_env:
            if not (value := os.environ.get(self.password_env)):
                # Not named, since the usual slip is to give the password itself.
                raise InputError("The variable that password_env names is not set.")
            return value
        return (
            self.password.get_secret_value() if self.password else unquote(self.parts.password or "") or None
        )


class MqttBroker(Endpoint):
    PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

    ca_certificate: _File | None = None
    version: Literal["5", "3.1.1"] | None = None

    @property
    def encrypted(self) -> bool:
        return self.parts.scheme in ("mqtts", "wss")

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.ca_certificate or self.certificate) and not self.encrypted:
            raise ValueError("Certificates need a URL that begins with mqtts:// or wss://")
        if self.parts.scheme.startswith("mqtt") and self.parts.path.strip("/"):
            raise ValueError("The topic goes in `topic`, not in the URL")
        return self


class MqttSource(MqttBroker):
    kind: ClassVar[str] = "mqtt"

    name: _Name | None = None
    topic: Annotated[str, AfterValidator(lambda topic: TopicPattern(topic).text)]
    asset: _Name | None = None
    tags: _Table | None = None
    time_field: _Name | None = None
    client_id: _Name | None = None

    @cached_property
    def pattern(self) -> TopicPattern:
        return TopicPattern(self.topic)

    @property
    def title(self) -> str:
        return self.name or f"{self.topic} at {self.address}"[:MAX_NAME]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.asset and self.pattern.has_asset:
            raise ValueError("Give `asset` or a topic with {asset}, not both")
        if self.tags and len(set(self.tags.values())) < len(self.tags):
            raise ValueError("Two sensors in `tags` have the same tag")
        return self


class OpcuaServer(Endpoint):
    PORTS = {"opc.tcp": 4840}

    server_certificate: _File | None = None

    @property
    def encrypted(self) -> bool:
        return self.server_certificate is not None

    @model_validator(mode="after")
    def _check_encryption(self) -> Self:
        if bool(self.certificate) != self.encrypted:
            raise ValueError(
                "Encryption needs certificate, key and server_certificate. "
                "`somwatch browse URL --certificates DIR` gives all three"
            )
        return self


class OpcuaSource(OpcuaServer):
    kind: ClassVar[str] = "opcua"

    name: _Name | None = None
    asset: _Name
    nodes: _Table
    interval_s: Annotated[float, Field(ge=0.01, le=3600)] = 1.0
    backfill_hours: Annotated[float, Field(ge=0, le=24 * 90)] = 24.0
    # It takes two to close a reading, and a minute without one raises no_data.
    heartbeat_s: Annotated[float, Field(ge=0, le=86_400)] = 20.0

    @property
    def title(self) -> str:
        return self.name or f"{self.asset} at {self.address}"[:MAX_NAME]


Source = MqttSource | OpcuaSource
_KINDS: dict[str, type[Source]] = {"mqtt": MqttSource, "opcua": OpcuaSource}
Checked = TypeVar("Checked", bound=Endpoint)


def checked(kind: type[Checked], settings: Mapping[str, Any], folder: Path | None = None) -> Checked:
    """Paths are taken from `folder`."""
    try:
        return kind.model_validate(settings, context=folder)
    except ValidationError as error:
        problems = error.errors()
    # A mistyped setting also leaves the right one missing, and is the better thing to name.
    if unknown := [str(problem["loc"][0]) for problem in problems if problem["type"] == "extra_forbidden"]:
        raise InputError(
            f"There is no setting {quoted(unknown[0])}.{suggestion(unknown[0], kind.model_fields)}"
        )
    raise InputError(describe(problems))


def read_sources(path: Path) -> list[Source]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    sources: list[Source] = []
    for kind, tables in content.items():
        if kind not in _KINDS or not isinstance(tables, list) or not all(type(t) is dict for t in tables):
            raise InputError(f"{path}: each source begins with [[mqtt]] or [[opcua]], unlike {quoted(kind)}.")
        for number, table in enumerate(tables, 1):
            try:
                sources.append(checked(_KINDS[kind], table, path.parent))
            except InputError as error:
                raise InputError(f"{path}, [[{kind}]] number {number}: {error}") from None
    if not 0 < len(sources) <= MOST_SOURCES:
        raise InputError(
            f"{path} must have 1 to {MOST_SOURCES} of [[mqtt]] and [[opcua]], not {len(sources)}."
        )
    if twice := [title for title, count in Counter(source.title for source in sources).items() if count > 1]:
        raise InputError(f"{path}: two sources are called {quoted(twice[0])}. Give each its own `name`.")
    ids = [(s.address, s.client_id) for s in sources if isinstance(s, MqttSource) and s.client_id]
    if len(set(ids)) < len(ids):
        raise InputError(f"{path}: two sources have the same client_id, so each would throw the other out.")
    return sources
