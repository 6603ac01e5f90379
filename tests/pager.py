"""A receiver of webhooks, on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

SECRET = "a-secret-of-some-length"


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        code = self.server.answer(json.loads(body))
        if code == 200:
            self.server.received.append((self.headers, body))
        self.send_response(code)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def running_pager():
    """Yields the server. `answer(event)` gives its status, and `received` has what it has accepted."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Pager) as server:
        server.received, server.answer = [], lambda _: 200
        server.url = f"http://127.0.0.1:{server.server_port}/token-in-the-path"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
