"""A receiver of webhooks, on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

SECRET = "a-secret-of-some-length"


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.request = self.path, self.headers, body
        code = self.server.answer(json.loads(body))
        if code == 200:
            self.server.received.append((self.headers, body))
        self.send_response(code)
        for header in self.server.reply_headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def running_pager(tls=None):
    """Yields the server. `answer(event)` gives its status, and `received` has what it has accepted.

    `request` is the latest one's path, headers and body. `channel` is the server as an Apprise URL.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Pager) as server:
        server.received, server.answer = [], lambda _: 200
        server.reply_headers = {}
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        place = f"{'s' if tls else ''}://127.0.0.1:{server.server_port}/token-in-the-path"
        server.url, server.channel = f"http{place}", f"json{place}"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
