"""Serving a request that offers another protocol as plain HTTP/1.1, as RFC 9110 allows."""

from collections.abc import Sequence

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class NoUpgradeProtocol(HttpToolsProtocol):
    """Declines every offer to upgrade, such as the `h2c` that Java's client always makes.

    The parser takes all that follows an offer for the new protocol, and so loses the body. A new
    parser therefore reads the head again without its `Upgrade` header, which is then put back for
    the application to see.
    """

    _offers: Sequence[tuple[bytes, bytes]] = ()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        unread: memoryview | None = memoryview(data)
        try:
            while unread:
                unread = self._parse(unread)
        except httptools.HttpParserError:
            self.logger.warning("Invalid HTTP request received.")
            self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.headers.extend(self._offers)
            self._offers = ()
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _parse(self, data: memoryview) -> memoryview | None:
        """Parse as far as the end of an offer's head, and give what follows it."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            self._decline()
            return data[offer.args[0] :]
        return None

    def _decline(self) -> None:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise httptools.HttpParserError("A tunnel has no plain form.")
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        self._offers = [(name, value) for name, value in self.headers if name == b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's has
        self.parser.feed_data(b"\r\n".join(lines) + b"\r\n\r\n")
