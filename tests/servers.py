"""Real programs for tests: finding them, running them on loopback, and waiting for them."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

# Generous, because it only runs out when a test is about to fail anyway.
PATIENCE_S = 60
# The headless shell is the same engine, without the cost of a browser's window for each test.
CHROMIUM = ("chromium-headless-shell", "chromium", "chromium-browser")


def require(*names):
    """The path of the first of these programs on PATH. With none, skip the test, or fail it in CI."""
    for name in names:
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return path
    return lacking(f"{' or '.join(names)} is not installed")


def lacking(reason):
    """Skip a test for what this machine lacks. In CI, where a skip would go unseen, fail it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_certificate(folder, name):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    command = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    )
    files = ["-subj", f"/CN={name}", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl"), *command.split(), *files], check=True, capture_output=True)
    return certificate, key


def wait_for(check, what="the condition", *, timeout=PATIENCE_S, ignore=()):
    """Poll `check` and return its first true result. Exceptions of the types in `ignore` mean "not yet"."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(*ignore):
            if result := check():
                return result
        time.sleep(0.02)
    pytest.fail(f"gave up waiting for {what} after {timeout} s")


@contextmanager
def running(command, log, *, port=None, timeout=PATIENCE_S, **popen):
    """Run a program for the length of a block, with its output in the file `log`.

    With `port`, the block starts once the program listens there.
    """

    def listening():
        if process.poll() is not None:
            pytest.fail(f"{command[0]} exited with {process.returncode}:\n{log.read_text()[-3000:]}")
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
        return True

    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **popen)
    try:
        if port:
            wait_for(listening, f"{command[0]} to listen", timeout=timeout, ignore=(OSError,))
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def redis_server(folder, *options, port=None):
    """A throw-away Redis or Valkey with its files in `folder`. Yields its URL and its process."""
    program = require("redis-server", "valkey-server")
    port = port or free_port()
    command = [program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "", *options]
    with running(command, folder / f"redis-{port}.log", port=port) as process:
        yield f"redis://127.0.0.1:{port}", process


@contextmanager
def mosquitto(folder, *settings, port=None):
    """A throw-away MQTT broker, open to all unless `settings` say otherwise. Yields its port and process."""
    program, port = require("mosquitto"), port or free_port()
    # As root it would otherwise become a user who cannot read the folder.
    lines = [f"user {getpass.getuser()}", "allow_anonymous true", f"listener {port} 127.0.0.1", *settings]
    (folder / "mosquitto.conf").write_text("\n".join([*lines, ""]))
    with running([program, "-c", folder / "mosquitto.conf"], folder / "mosquitto.log", port=port) as process:
        yield port, process
