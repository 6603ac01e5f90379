"""A Redis or Valkey server of somwatch's own: on loopback, with a password and durable writes."""

import random
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from somwatch.errors import InputError
from somwatch_service.redis_process import RedisProcess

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


class PrivateRedis(NamedTuple):
    url: str
    process: RedisProcess


@contextmanager
def private_redis(
    data_dir: Path, *, memory_mb: int, port: int | None = None, url_copy: Path | None = None
) -> Iterator[PrivateRedis]:
    """Run a server on the files in `data_dir` for the length of a block.

    The port and password of the last start are kept, so that producers reconnect by themselves.
    `url_copy` is a file that gets the URL too, and that its group can read.
    """
    folder = url_file(data_dir).parent
    program, product = _program_for(folder)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _locked(folder) as lock_fd:
        url = _address(url_file(data_dir), port)
        if url_copy:
            _write(url_copy, url + "\n", 0o640)
        # Redis compacts its journal by writing a whole copy of the data.
        process = RedisProcess(program, folder, _configuration(url, memory_mb), lock_fd, memory_mb << 20)
        try:
            process.start()
            _write(folder / "program", product)
            yield PrivateRedis(url, process)
        finally:
            process.stop()


def _program_for(folder: Path) -> tuple[str, str]:
    """A program, and which product it is. Redis and Valkey do not read each other's files."""
    if not (programs := installed()):
        raise InputError(f"Neither redis-server nor valkey-server is on PATH. {HOW_TO_INSTALL}")
    writer = (folder / "program").read_text() if (folder / "program").exists() else ""
    for program in programs:
        # Several systems install Valkey under Redis's name as well.
        version = subprocess.run([program, "--version"], capture_output=True, check=False).stdout
        product = "Redis" if version.startswith(b"Redis") else "Valkey"
        if writer in ("", product, program):  # release 0.1.0 recorded the program's name
            return program, product
    raise InputError(
        f"{folder} was written by {writer}, which is not on PATH. Install it, or use another --data-dir."
    )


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
    _write(file, url + "\n")
    return url


def _write(file: Path, text: str, mode: int = 0o600) -> None:
    """Whole or not at all, and only if it is news, so that a full disk damages nothing."""
    if file.exists() and file.read_text() == text:
        return
    draft = file.with_suffix(".new")
    try:
        draft.touch(mode=0o600)
        draft.chmod(mode)
        draft.write_text(text)
        draft.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None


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
