import socket
import ssl
from contextlib import suppress
from threading import Event, Lock, Thread

import pytest
import trustme

from somwatch_service.delivery import courier, sending
from somwatch_service.store import Store
from tests import servers
from tests.pager import running_pager


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(courier, "RETRY_S", (0.002, 0.02))
    monkeypatch.setattr(courier, "LOOK_S", 0.01)


@pytest.fixture
def in_process(monkeypatch):
    """Apprise without a process for each message, which takes half a second to start."""
    lock = Lock()

    def send(order):
        with lock:
            return sending.notify(order)

    monkeypatch.setattr(sending, "send", send)


@pytest.fixture
def store(redis_url):
    store = Store.connect(redis_url)
    yield store
    store.close()


@pytest.fixture
def pager():
    with running_pager() as server:
        yield server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A plant's own CA: the path of its certificate, and a server's context that it has signed for."""
    ca, file = trustme.CA(), tmp_path_factory.mktemp("ca") / "plant.pem"
    ca.cert_pem.write_to_path(file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    return str(file), context


@pytest.fixture
def dripping():
    """The address of a server that sends a header without end, too fast for any read to time out."""
    done = Event()

    def drip():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.02):
                connection.sendall(b"z")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(servers.PATIENCE_S)
        Thread(target=drip, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        done.set()
