"""Clients that connect and then do nothing, against a real server on loopback."""

import socket
import ssl
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest

from tests.servers import PATIENCE_S, free_port, make_certificate, running

FILES = 64
SERVER = f"""
import resource, sys
from somwatch_service import running
from somwatch_service.api import connections, limits
from somwatch_service.settings import load_settings
from somwatch_service.store import Store

resource.setrlimit(resource.RLIMIT_NOFILE, ({FILES}, {FILES}))
limits.IDLE_S, connections.LOOK_S = 0.3, 0.05
settings = load_settings(**dict(zip(("port", "tls_certificate", "tls_key"), sys.argv[1:])))
running.serve_http(Store.in_memory(), settings, running.listen(settings), print)
"""
HEAD = b"POST /v1/classify HTTP/1.1\r\nHost: 127.0.0.1\r\n"


@pytest.fixture(scope="module", params=["http", "https"])
def server(tmp_path_factory, request):
    """Its port, and for TLS a context that trusts it."""
    folder, port = tmp_path_factory.mktemp("connections"), free_port()
    files = make_certificate(folder, "api") if request.param == "https" else ()
    with running([sys.executable, "-c", SERVER, port, *files], folder / "log", port=port):
        yield port, ssl.create_default_context(cafile=files[0]) if files else None
    assert "Traceback" not in (folder / "log").read_text()


@contextmanager
def stalled(server, sent):
    """A client that stops after `sent`, or with None before its handshake."""
    port, tls = server
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_S) as plain:
        if sent is None or not tls:
            plain.sendall(sent or b"")
            yield plain
            return
        with tls.wrap_socket(plain, server_hostname="127.0.0.1") as client:
            client.sendall(sent)
            yield client


def test_unused_connections_are_closed(server):
    with ExitStack() as stack:
        for client in [stack.enter_context(stalled(server, sent)) for sent in (None, b"", HEAD)]:
            with suppress(ConnectionResetError):
                assert client.recv(1) == b""


def test_more_stalled_clients_than_there_are_files_keep_no_reading_out(server):
    port, tls = server
    with ExitStack() as stack:
        for sent in [HEAD + b"Content-Length: 100\r\n\r\n{"] * FILES + [None] * FILES:
            stack.enter_context(stalled(server, sent))
        url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/v1/readings"
        reply = httpx.post(url, json={"readings": [{"flow": 1.0}]}, verify=tls or False, timeout=PATIENCE_S)
        assert reply.json() == {"accepted": 1}
