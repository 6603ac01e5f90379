"""Keeps the private Redis running, and says why it is not. Nothing here needs a disk that can be written."""

import json
import logging
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from somwatch.errors import InputError
from somwatch_service import redis_watchdog

RESTART_DELAY_S = 1.0
STEADY_S = 1.5  # a server that cannot write does start, and stops at a worker's next commit
LEAST_FREE_BYTES = 1 << 20  # with less, a server would load all its data only to stop at its first write
LOG_BYTES = 1 << 20  # a server that keeps failing must not fill the disk with its log

_READY = b"Ready to accept connections"
_CANNOT_WRITE = re.compile(r"No space left|quota exceeded|Read-only file system|AOF write error")

log = logging.getLogger("somwatch")


class RedisProcess:
    """A server on the files in `folder`, from `start` to `stop`. It wants `room_bytes` of the disk free."""

    def __init__(self, program: str, folder: Path, configuration: str, lock_fd: int, room_bytes: int) -> None:
        self._program, self._folder, self._log = program, folder, folder / "log"
        self._configuration, self._lock_fd, self._room_bytes = configuration, lock_fd, room_bytes
        self._stopping, self._settled = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name="somwatch-redis", daemon=True)
        self._spawning = threading.Lock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._served = False
        self._failure = ""  # why it last stopped
        self._steady_at = 0.0  # when that ceases to matter

    def start(self) -> None:
        """There is no deadline, because loading a large data folder takes as long as it takes."""
        self._thread.start()
        self._settled.wait()
        if not self._served:
            raise InputError(f"{self._program} did not start: {self._failure}")

    def stop(self) -> None:
        with self._spawning:
            self._stopping.set()
            if self._watchdog and self._watchdog.stdin:
                self._watchdog.stdin.close()
        self._thread.join()

    def problems(self) -> list[str]:
        failing = self._failure and time.monotonic() < self._steady_at
        return [f"The private Redis stopped: {self._failure}"] if failing else []

    def warnings(self) -> list[str]:
        if self.problems() or (free := self._free_bytes()) >= self._room_bytes:
            return []
        return [f"The disk that holds {self._folder} has {free >> 20:,} MB free. When it fills, Redis stops."]

    def _keep_running(self) -> None:
        while not self._stopping.is_set():
            try:
                output = self._run()
            except OSError as error:  # such as too many open files, or no program during its upgrade
                output = [str(error)]
            if self._stopping.is_set():
                return
            before, self._failure, self._steady_at = self.problems(), self._explain(output), math.inf
            if not self._served:
                self._settled.set()
                return
            if not before:
                log.error("%s", *self.problems())
            while not self._stopping.wait(RESTART_DELAY_S) and self._free_bytes() < LEAST_FREE_BYTES:
                pass

    def _run(self) -> list[str]:
        """One life of the server. Gives the last lines of its output."""
        for unfinished in self._folder.glob("temp-rewriteaof-*.aof"):  # a copy that a crash cut short
            unfinished.unlink()
        with self._spawning:
            if self._stopping.is_set():
                return []
            watchdog = self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", redis_watchdog.__file__, self._program, str(self._lock_fd)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self._folder,
                pass_fds=[self._lock_fd],
                # Ctrl-C reaches the terminal's whole group, and the server must outlast the worker.
                start_new_session=True,
                umask=0o077,
            )
            assert watchdog.stdin
            os.write(watchdog.stdin.fileno(), json.dumps(self._configuration).encode() + b"\n")
        threading.Thread(target=_end_group_after, args=(watchdog,), daemon=True).start()
        last: deque[str] = deque(maxlen=5)
        with watchdog:
            for line in watchdog.stdout or ():
                last.append(line.decode(errors="replace").strip())
                self._record(line)
                if _READY in line:
                    last.clear()
                    self._served, self._steady_at = True, time.monotonic() + STEADY_S
                    self._settled.set()
        return list(filter(None, last))

    def _record(self, line: bytes) -> None:
        with suppress(OSError):
            with self._log.open("ab") as file:
                file.write(line)
            if self._log.stat().st_size > LOG_BYTES:
                self._log.replace(self._log.with_suffix(".old"))

    def _explain(self, output: list[str]) -> str:
        free = self._free_bytes()
        if free < LEAST_FREE_BYTES or any(map(_CANNOT_WRITE.search, output)):
            return (
                f"it cannot write to the disk that holds {self._folder}, which has {free >> 20:,} MB free. "
                "Make room there."
            )
        return f"{output[-1] if output else 'it was killed'} (the whole log is {self._log})"

    def _free_bytes(self) -> int:
        try:
            return shutil.disk_usage(self._folder).free
        except OSError:
            return 0


def _end_group_after(watchdog: subprocess.Popen[bytes]) -> None:
    """A server whose watchdog was killed could not be stopped, so it is replaced along with it."""
    if watchdog.wait():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(watchdog.pid, signal.SIGTERM)
