"""A server's variables, and the first steps toward an encrypted connection."""

import asyncio
import re
from pathlib import Path
from typing import NamedTuple

from asyncua import Client, ua

from somwatch.errors import InputError
from somwatch.files import write_atomically
from somwatch.values import OPC_UA_UNCERTAIN
from somwatch_service.bridges.opcua.certificates import fingerprint, make_certificate
from somwatch_service.bridges.opcua.changes import raw_value, status_code
from somwatch_service.bridges.opcua.connection import (
    connected,
    encrypting,
    offered,
    on_server,
    own_certificate,
    parse_node,
    read_all,
)
from somwatch_service.bridges.sources_file import OpcuaServer

MOST_NODES = 20_000
_KINDS = (ua.NodeClass.Object, ua.NodeClass.Variable)
_HISTORY_READ = 0b100  # in a variable's access level


class Variable(NamedTuple):
    """`node` names its namespace, whose number can change when the server restarts."""

    path: tuple[str, ...]
    node: str
    value: str
    has_history: bool


def list_variables(server: OpcuaServer, under: str | None = None) -> tuple[list[Variable], bool]:
    """The variables by path, and whether they are all that there are."""
    return asyncio.run(
        _list(server, parse_node(under) if under else ua.NodeId(ua.Int32(ua.ObjectIds.ObjectsFolder)))
    )


def set_up_certificates(server: OpcuaServer, folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The settings for encryption, and notes on the files that had to be made. None is ever replaced."""
    own, key = folder / "somwatch.der", folder / "somwatch.key"
    pinned, notes = folder / f"{re.sub(r'[^A-Za-z0-9.-]', '_', server.address)}.der", []
    folder.mkdir(parents=True, exist_ok=True)
    if not pinned.exists():
        write_atomically(pinned, shown := own_certificate(encrypting(asyncio.run(offered(server)))[0]))
        notes.append(f"Pinned {pinned}. Check on the server that its thumbprint is {fingerprint(shown)}.")
    if not own.exists():
        make_certificate(own, key)
        notes.append(
            f"Made {own}, for the server to trust. Its thumbprint is {fingerprint(own.read_bytes())}."
        )
    return {"certificate": own, "key": key, "server_certificate": pinned}, notes


async def _list(server: OpcuaServer, top: ua.NodeId) -> tuple[list[Variable], bool]:
    async with connected(server) as client:
        namespaces = await client.get_namespace_array()
        start = on_server(top, namespaces)
        if not start or status_code((await read_all(client, [start], ua.AttributeIds.BrowseName))[0]):
            raise InputError(f"The server has no node {top.to_string()!r}.")
        paths, complete = await _walk(client, start)
        values = await read_all(client, list(paths), ua.AttributeIds.Value)
        levels = await read_all(client, list(paths), ua.AttributeIds.AccessLevel)
    variables = [
        Variable(
            path, _lasting_id(node, namespaces), _shown(value), bool((raw_value(level) or 0) & _HISTORY_READ)
        )
        for (node, path), value, level in zip(paths.items(), values, levels, strict=True)
    ]
    return sorted(variables), complete


async def _walk(client: Client, start: ua.NodeId) -> tuple[dict[ua.NodeId, tuple[str, ...]], bool]:
    """Nearest first, so that a node with several parents gets its shortest path."""
    queue: list[tuple[ua.NodeId, tuple[str, ...]]] = [(start, ())]
    seen, variables = {start}, dict[ua.NodeId, tuple[str, ...]]()
    for parent, path in queue:
        for child in await client.get_node(parent).get_children_descriptions():
            node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
            # Namespace 0 holds the server's own diagnostics, and the standard's properties such as EURange.
            if node in seen or not node.NamespaceIndex or child.NodeClass not in _KINDS:
                continue
            if child.ReferenceTypeId.Identifier == ua.ObjectIds.HasProperty and parent in variables:
                continue
            if len(seen) > MOST_NODES:
                return variables, False
            seen.add(node)
            queue.append((node, (*path, child.BrowseName.Name or "")))
            if child.NodeClass == ua.NodeClass.Variable:
                variables[node] = queue[-1][1]
    return variables, True


def _lasting_id(node: ua.NodeId, namespaces: list[str]) -> str:
    text = node.to_string()
    if node.NamespaceIndex >= len(namespaces) or ";" in (uri := namespaces[node.NamespaceIndex]):
        return text
    return f"nsu={uri};{text.partition(';')[2]}"


def _shown(data: ua.DataValue) -> str:
    if data.StatusCode and status_code(data) >= OPC_UA_UNCERTAIN:
        return data.StatusCode.name
    value = raw_value(data)
    return f"{value:.6g}" if isinstance(value, float) else str(value)[:40]
