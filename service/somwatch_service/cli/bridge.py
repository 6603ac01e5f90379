"""`somwatch bridge` and `somwatch browse`."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from somwatch.errors import InputError
from somwatch_service.cli.reading import show_notes
from somwatch_service.cli.remote import print_table
from somwatch_service.cli.serve import DataDirOption, RedisOption, StreamsOption

if TYPE_CHECKING:
    from somwatch_service.bridges.drafts import Drafter

_FILES = ("password_file", "ca_certificate", "certificate", "key", "server_certificate")


def register(app: typer.Typer) -> None:
    app.command()(bridge)
    app.command()(browse)


def bridge(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The sources file.")],
    redis: RedisOption = None,
    streams: StreamsOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Feed a running service from MQTT brokers and OPC UA servers."""
    from somwatch_service import running
    from somwatch_service.bridges.bridge import Bridge, load_feeds
    from somwatch_service.settings import load_settings

    feeds = load_feeds(file)
    settings = running.joining(load_settings(redis_url=redis, data_dir=data_dir, streams=streams))
    with running.long_running(), running.open_store(settings) as store, Bridge(store, file, feeds):
        typer.echo(f"Sources: {', '.join(source.title for source, _ in feeds)}")
        threading.Event().wait()


def _path_option(help: str, metavar: str = "FILE") -> Any:
    return typer.Option(metavar=metavar, help=help)


def browse(
    url: Annotated[str, typer.Argument(help="opc.tcp://HOST:4840, mqtt://HOST:1883 or mqtts://HOST:8883.")],
    model: Annotated[Path | None, _path_option("Draft a sources file for this model's sensors.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A new file for the draft.")
    ] = None,
    asset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The machine's name in the draft.")
    ] = None,
    under: Annotated[
        str | None, typer.Option(metavar="WHERE", help="Only below this node id, or this topic filter.")
    ] = None,
    username: Annotated[str | None, typer.Option(metavar="NAME", help="Log in as this user.")] = None,
    password_file: Annotated[Path | None, _path_option("A file that holds the password.")] = None,
    certificates: Annotated[
        Path | None, _path_option("OPC UA: encrypt, and make or pin the certificates here.", "DIR")
    ] = None,
    ca_certificate: Annotated[Path | None, _path_option("MQTT: who signed the broker's certificate.")] = None,
    certificate: Annotated[Path | None, _path_option("MQTT: a client certificate.")] = None,
    key: Annotated[Path | None, _path_option("MQTT: its key.")] = None,
    seconds: Annotated[float, typer.Option(metavar="N", min=0.1, help="MQTT: how long to listen.")] = 10,
) -> None:
    """List a server's tags or a broker's topics, or draft a sources file."""
    from somwatch.files import write_atomically
    from somwatch_service.bridges.monitor import SourceFailure

    is_opcua = url.lower().startswith("opc")
    if output and not model:
        raise InputError("A draft needs --model, to know which sensors to look for.")
    if output and output.exists():
        raise InputError(f"{output} exists. Name a new file, or leave -o out and copy what you need.")
    if (certificate or key or ca_certificate) if is_opcua else certificates:
        raise InputError(
            "--certificates is for OPC UA. --ca-certificate, --certificate and --key are for MQTT."
        )
    given = {"url": url, "username": username, "password_file": password_file}
    given |= {"ca_certificate": ca_certificate, "certificate": certificate, "key": key}
    settings = {name: value for name, value in given.items() if value is not None}
    drafting = _Drafting(model, asset, output) if model else None
    try:
        if is_opcua:
            draft = _browse_server(settings, under, certificates, drafting)
        else:
            draft = _browse_broker(settings, under, seconds, drafting)
    except SourceFailure as failure:
        raise InputError(str(failure)) from None
    if output:
        write_atomically(output, draft.encode())
        typer.echo(f"Wrote {output}")
    else:
        typer.echo(draft, nl=False)


class _Drafting:
    def __init__(self, model: Path, asset: str | None, output: Path | None) -> None:
        from somwatch import load

        self._model, self._asset = load(model), asset
        self._folder = output.parent if output else None

    def drafter(self, endpoint: Any) -> "Drafter":
        from somwatch_service.bridges.drafts import Drafter

        login = {"url": endpoint.shown_url} | ({"username": endpoint.user} if endpoint.user else {})
        if endpoint.parts.password:
            login["password_env"] = "SOURCE_PASSWORD"
            show_notes(["The draft holds no password. Set SOURCE_PASSWORD where the bridge runs."])
        for name in _FILES:
            if path := getattr(endpoint, name, None):
                login[name] = os.path.relpath(path, self._folder) if self._folder else str(path.absolute())
        return Drafter(self._model.sensors, self._model.tags, login, self._asset)


def _browse_server(
    settings: dict[str, Any], under: str | None, certificates: Path | None, drafting: _Drafting | None
) -> str:
    from somwatch_service.bridges.opcua.browsing import MOST_NODES, list_variables, set_up_certificates
    from somwatch_service.bridges.sources_file import OpcuaServer, checked

    server = checked(OpcuaServer, settings)
    if certificates:
        files, notes = set_up_certificates(server, certificates)
        show_notes(notes)
        server = checked(OpcuaServer, settings | files)
    variables, complete = list_variables(server, under)
    if not complete:
        show_notes([f"Stopped after {MOST_NODES:,} nodes. Use --under to see one folder."])
    if not variables:
        raise InputError("The server shows no variables to this user.")
    if not drafting:
        rows = (("/".join(v.path), v.value, "yes" if v.has_history else "no", v.node) for v in variables)
        print_table(("TAG", "VALUE", "HISTORY", "NODE"), rows)
        return ""
    drafter = drafting.drafter(server)
    draft = drafter.opcua([(variable.path, variable.node) for variable in variables])
    show_notes(drafter.notes)
    return draft


def _browse_broker(
    settings: dict[str, Any], under: str | None, seconds: float, drafting: _Drafting | None
) -> str:
    from somwatch_service.bridges.mqtt.browsing import list_topics
    from somwatch_service.bridges.sources_file import MqttBroker, checked

    broker = checked(MqttBroker, settings)
    show_notes([f"Listening for {seconds:g} s."])
    topics, complete = list_topics(broker, under, seconds)
    if not complete:
        show_notes([f"Stopped after {len(topics):,} topics. Use --under to hear some of them."])
    if not topics:
        raise InputError(
            "Nothing was published that this user may read. Try more --seconds, or --under TOPIC."
        )
    if not drafting:
        rows = ((topic, payload[:80].decode(errors="replace")) for topic, payload in topics.items())
        print_table(("TOPIC", "LAST PAYLOAD"), rows)
        return ""
    drafter = drafting.drafter(broker)
    draft = drafter.mqtt(topics)
    show_notes(drafter.notes)
    return draft
