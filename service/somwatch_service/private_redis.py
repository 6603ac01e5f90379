"""A Redis or Valkey server of somwatch's own: on loopback, with a password and durable writes."""

import json
import random
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from somwatch.errors import InputError
from somwatch_service import redis_watchdog

PROGRAMS = ("redis-server", "valkey-server")
HOW_TO_INSTALL = (
    "Install one (`sudo apt install redis-server`, `sudo dnf install valkey` or `brew install valkey`), "
    "or name a running server with --redis URL."
)
# The server of a parent that was just killed needs a moment to finish writing and let go.
LOCK_PATIENCE_S = 3.0
# Below the ports that the system lends to outgoing connections, so that it is still free at the next start.
FIRST_PORTS = range(20_000, 30_000)


def installed() -> list[str]:
    """The server programs that are on PATH."""
    return [program for program in PROGRAMS if shutil.which(program)]


def url_file(data_dir: Path) -> Path:
    """Where the server's URL is kept, password included, for producers and for the next start."""
    return data_dir / "redis" / "url"


@contextmanager
def private_redis(data_dir: Path, *, memory_mb: int, port: int | None = None) -> Iterator[str]:
    """Run a server on the files in `data_dir` for the length of a block, and yield its URL.

    The port and password of the last start are kept, so that producers reconnect by themselves.
    """
    folder = url_file(data_dir).parent
    program = _program_for(folder)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _locked(folder) as lock_fd:
        url = _address(url_file(data_dir), port)
        log = folder / "log"
        with log.open("w") as output:
            watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", redis_watchdog.__file__, program, str(lock_fd)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=folder,
                pass_fds=[lock_fd],
                # Ctrl-C reaches the terminal's whole group, and the server must outlast the worker.
                start_new_session=True,
                umask=0o077,
                text=True,
            )
        # Leaving this block closes the pipe, which stops the server, and waits for that.
        with watchdog:
            print(json.dumps(_configuration(url, memory_mb)), file=watchdog.stdin, flush=True)
            _wait_until_ready(program, log, watchdog)
            (folder / "program").write_text(program)
            yield url


def _program_for(folder: Path) -> str:
    """Redis and Valkey do not read each other's files, so a folder stays with the program that wrote it."""
    programs = installed()
    if not programs:
        raise InputError(f"Neither redis-server nor valkey-server is on PATH. {HOW_TO_INSTALL}")
    if not (folder / "program").exists():
        return programs[0]
    writer = (folder / "program").read_text()
    if writer not in programs:
        raise InputError(
            f"{folder} was written by {writer}, which is not on PATH. Install it, or use another --data-dir."
        )
    return writer


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """A second server would start on the same files without complaint, and corrupt them."""
    import fcntl  # Windows has none, and there the demo still imports this module.

    deadline = time.monotonic() + LOCK_PATIENCE_S
    with (folder / "lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise InputError(
                        f"{folder.parent} is in use by another somwatch. Stop it, or use another --data-dir."
                    ) from None
                time.sleep(0.05)
        yield lock.fileno()


def _address(file: Path, port: int | None) -> str:
    last = urlsplit(file.read_text().strip() if file.exists() else "")
    port = port or last.port or next(filter(_is_free, random.sample(FIRST_PORTS, len(FIRST_PORTS))))
    if not _is_free(port):
        # Moving quietly would leave every producer writing to the old port.
        raise InputError(
            f"Port {port}, where the private Redis listens, is taken. "
            "Free it, or name another in SOMWATCH_PRIVATE_REDIS_PORT."
        )
    url = f"redis://default:{last.password or secrets.token_hex(24)}@127.0.0.1:{port}"
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(url + "\n")
    draft.replace(file)
    return url


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _configuration(url: str, memory_mb: int) -> str:
    address = urlsplit(url)
    lines = [
        "bind 127.0.0.1",
        f"port {address.port}",
        f"requirepass {address.password}",
        "appendonly yes",
        # With `everysec` even a killed process can lose writes that it had acknowledged.
        "appendfsync always",
        'save ""',
        f"maxmemory {memory_mb}mb",
        # Any other policy can evict a lease or an unread stream.
        "maxmemory-policy noeviction",
    ]
    return "\n".join(lines) + "\n"


def _wait_until_ready(program: str, log: Path, watchdog: subprocess.Popen[str]) -> None:
    """There is no deadline, because loading a large data folder takes as long as it takes."""
    while "Ready to accept connections" not in (text := log.read_text(errors="replace")):
        if redis_watchdog.EXITED in text or watchdog.poll() is not None:
            cause = text.partition(redis_watchdog.EXITED)[0].strip().rpartition("\n")[2]
            raise InputError(f"{program} did not start: {cause} (the whole log is {log})")
        time.sleep(0.02)
