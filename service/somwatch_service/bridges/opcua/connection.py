"""A session with a server, and its failures in words."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import chain
from urllib.parse import unquote

from asyncua import Client, ua
from asyncua.crypto import security_policies

from somwatch.errors import InputError
from somwatch.recordings.notes import quoted
from somwatch_service.bridges.monitor import SourceFailure
from somwatch_service.bridges.opcua.certificates import Credentials, fingerprint, load_credentials
from somwatch_service.bridges.sources_file import OpcuaServer

ANSWER_S = 10.0
GOODBYE_S = 2.0
SESSION_MS = 60_000  # a PLC has few sessions, and one that a kill left behind must soon be free again
NODES_AT_ONCE = 100  # in one request; small servers refuse more

_POLICIES = (  # strongest first; the older ones are broken
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)
_LOGIN = "Check the username and the password."
_TRUST = "Have the server trust somwatch's certificate."
_REMEDIES = {
    **dict.fromkeys(("BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid"), _LOGIN),
    **dict.fromkeys(("BadSecurityChecksFailed", "BadCertificateUntrusted", "BadCertificateInvalid"), _TRUST),
}


def parse_node(text: str) -> ua.NodeId:
    try:
        node = ua.NodeId.from_string(text)
        ua.ua_binary.nodeid_to_binary(node)  # which finds numbers that are out of range
    except Exception:  # of several kinds, from struct and from asyncua
        raise InputError(
            f"{quoted(text)} is not a node id, such as 'ns=2;s=Flow' or 'ns=3;i=1001'."
        ) from None
    return node


def on_server(node: ua.NodeId, namespaces: Sequence[str]) -> ua.NodeId | None:
    """The node with its namespace as this server numbers it now, or None if it has no such namespace."""
    if not (uri := getattr(node, "NamespaceUri", None)):
        return node
    known = uri if uri in namespaces else unquote(uri)
    return ua.NodeId(node.Identifier, ua.Int16(namespaces.index(known))) if known in namespaces else None


async def read_all(client: Client, nodes: Sequence[ua.NodeId], what: ua.AttributeIds) -> list[ua.DataValue]:
    parts = (list(nodes[start : start + NODES_AT_ONCE]) for start in range(0, len(nodes), NODES_AT_ONCE))
    return list(chain.from_iterable([await client.uaclient.read_attributes(part, what) for part in parts]))


@contextmanager
def explained(server: OpcuaServer) -> Iterator[None]:
    try:
        yield
    except ua.UaStatusCodeError as error:
        name = ua.StatusCode(error.code).name
        raise SourceFailure(f"The server refused with {name}. {_REMEDIES.get(name, '')}".strip()) from None
    except TimeoutError:
        raise SourceFailure(f"{server.shown_url} did not answer within {ANSWER_S:g} s.") from None
    except (OSError, ua.UaError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else str(error).rstrip(".")
        raise SourceFailure(f"No connection to {server.shown_url}: {cause}.") from None


async def offered(server: OpcuaServer) -> list[ua.EndpointDescription]:
    """What anyone may ask: the kinds of security, and the server's certificate."""
    with explained(server):
        return await Client(server.shown_url, ANSWER_S).connect_and_get_server_endpoints()


def own_certificate(endpoint: ua.EndpointDescription) -> bytes:
    """The first of what may be a chain. Its length follows two bytes of header."""
    chained = endpoint.ServerCertificate or b""
    return chained[: 4 + int.from_bytes(chained[2:4])]


def encrypting(
    endpoints: Sequence[ua.EndpointDescription],
) -> tuple[ua.EndpointDescription, type[security_policies.SecurityPolicy]]:
    for policy in _POLICIES:
        for endpoint in endpoints:
            if (endpoint.SecurityPolicyUri, endpoint.SecurityMode) == (
                policy.URI,
                ua.MessageSecurityMode.SignAndEncrypt,
            ):
                return endpoint, policy
    raise SourceFailure("The server does not offer SignAndEncrypt with Basic256Sha256 or a newer policy.")


@asynccontextmanager
async def connected(server: OpcuaServer) -> AsyncIterator[Client]:
    """Any failure of the server within the block comes out as a SourceFailure."""
    # The watchdog's interval is also its patience, and the default of 1 s is too little for a busy PLC.
    client = Client(server.shown_url, ANSWER_S, watchdog_intervall=ANSWER_S)
    client.name = client.description = "somwatch"
    client.session_timeout = SESSION_MS
    if server.user:
        client.set_user(server.user)
        client.set_password(server.secret() or "")
    endpoints = await offered(server)
    with explained(server):
        await _secure(client, endpoints, load_credentials(server))
        try:
            await client.connect()
        except (TimeoutError, ConnectionError):
            if not server.encrypted:
                raise
            raise SourceFailure(f"The server broke off the encrypted connection. {_TRUST}") from None
        try:
            yield client
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(client.disconnect(), GOODBYE_S)
            client.disconnect_socket()


async def _secure(
    client: Client, endpoints: Sequence[ua.EndpointDescription], own: Credentials | None
) -> None:
    if own is None:
        if all(endpoint.SecurityMode != ua.MessageSecurityMode.None_ for endpoint in endpoints):
            raise SourceFailure(
                "The server demands encryption. `somwatch browse --certificates DIR` sets it up."
            )
        return
    endpoint, policy = encrypting(endpoints)
    # Only for a clear message. The channel is keyed to the pinned certificate whatever the server says here.
    if (shown := own_certificate(endpoint)) != own.server_certificate:
        raise SourceFailure(
            f"The server's certificate has the thumbprint {fingerprint(shown)}, and is not the pinned one, "
            f"{fingerprint(own.server_certificate)}. If it was renewed, replace server_certificate."
        )
    client.application_uri = own.uri
    await client.set_security(policy, own.certificate, own.key, server_certificate=own.server_certificate)
