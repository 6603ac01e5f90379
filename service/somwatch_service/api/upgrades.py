"""Declining a client's offer to change protocol, and answering its request as it stands.

Java's HttpClient and `curl --http2` offer HTTP/2 with every first request. uvicorn declines too, but its
parser has by then passed over the body. So the request is parsed again, without the offer.
"""

import sys

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class NoUpgradeProtocol(HttpToolsProtocol):
    _offered = False
    _head_end = 0  # of such a request, in the data last received

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        while self._head_end:
            version = self.parser.get_http_version().encode()
            lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
            lines += (b"%b: %b" % header for header in self.headers if header[0] != b"upgrade")
            data, self._head_end = b"\r\n".join([*lines, b"", data[self._head_end :]]), 0
            self.parser = type(self.parser)(self)
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._offered = self.parser.should_upgrade() and self._get_upgrade() is not None
        if not self._offered:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._offered:
            super().on_message_complete()

    def _unsupported_upgrade_warning(self) -> None:
        """uvicorn calls this while it handles the parser's exception, which says where the head ended."""
        if self._offered and (error := sys.exception()):
            self._head_end = error.args[0]
