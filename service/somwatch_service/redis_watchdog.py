"""Keeps a private Redis server running for exactly as long as the process that asked for it.

Run as `python redis_watchdog.py PROGRAM LOCK_FD`. The first line of stdin is the server's configuration
as a JSON string, which keeps the password out of the process list. End of file on stdin means that the
parent has gone, however it went; a parent killed with SIGKILL could not stop a child by itself.
"""

import json
import signal
import subprocess
import sys
import threading

EXITED = "somwatch: the server exited"
RESTART_DELAY_S = 1.0


def watch(program: str, lock_fd: int) -> None:
    configuration = json.loads(sys.stdin.readline())
    orphaned = threading.Event()

    def wait_for_parent() -> None:
        sys.stdin.read()
        orphaned.set()

    threading.Thread(target=wait_for_parent, daemon=True).start()
    # A service manager signals the whole group at once, and the parent still has a last commit to make.
    signal.signal(signal.SIGTERM, lambda *_: None)

    while not orphaned.is_set():
        # The server inherits the folder's lock, so the folder stays locked even if this process is killed.
        with subprocess.Popen([program, "-"], stdin=subprocess.PIPE, text=True, pass_fds=[lock_fd]) as server:
            assert server.stdin is not None
            server.stdin.write(configuration)
            server.stdin.close()
            while server.poll() is None and not orphaned.wait(0.2):
                pass
            server.terminate()
        print(f"{EXITED} with status {server.returncode}", flush=True)
        orphaned.wait(RESTART_DELAY_S)


if __name__ == "__main__":
    watch(sys.argv[1], int(sys.argv[2]))
