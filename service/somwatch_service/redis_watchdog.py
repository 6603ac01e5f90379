"""Runs a private Redis server for no longer than the process that asked for it.

Run as `python redis_watchdog.py PROGRAM LOCK_FD`. The first line of stdin is the server's configuration
as a JSON string, which keeps the password out of the process list. End of file on stdin means that the
parent has gone, however it went; a parent killed with SIGKILL could not stop a child by itself.
"""

import json
import os
import signal
import subprocess
import sys
import threading


def watch(program: str, lock_fd: int) -> int:
    configuration = json.loads(sys.stdin.readline())
    # A service manager signals the whole group at once, and the parent still has a last commit to make.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # The server inherits the folder's lock, so the folder stays locked even if this process is killed.
    # It also goes on ignoring SIGXFSZ, so that at a limit on file size it says why it stops.
    server = subprocess.Popen(
        [program, "-"], stdin=subprocess.PIPE, text=True, pass_fds=[lock_fd], restore_signals=False
    )

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # unbuffered, or the exit would wait for this thread's lock
        server.terminate()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.communicate(configuration)
    return server.returncode


if __name__ == "__main__":
    sys.exit(watch(sys.argv[1], int(sys.argv[2])))
