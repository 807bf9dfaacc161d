"""Limits on a connection: the size of headers, and stalling."""

import asyncio
from typing import ClassVar, cast

import structlog

from proxy.server.first_write import FirstWriteHeld
from proxy.server.upgrades import NoUpgradeProtocol

_log = structlog.get_logger()
_LONGEST_HEAD = 64 << 10

GONE = "ctxmode.gone"
"""In a request's state: a future that is done once the connection is lost. ASGI's own way to
learn that takes a task for each request."""


class GuardedProtocol(NoUpgradeProtocol):
    """A timer runs only while the client keeps us waiting, so ordinary requests set none."""

    patience: ClassVar[float] = 60

    _is_in_body = False
    _is_partway = False
    _reading_timer: asyncio.TimerHandle | None = None
    _writing_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._gone: asyncio.Future[None] = self.loop.create_future()
        self.app_state = {**self.app_state, GONE: self._gone}
        self._await_more()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._reading_timer, self._writing_timer)):
            timer.cancel()
        super().connection_lost(exc)
        self._gone.set_result(None)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._reading_timer:
            self._reading_timer.cancel()
            self._reading_timer = None
        while data and not self.transport.is_closing():
            # uvicorn zeroes this count at the end of a head and at each piece of a body, so it
            # limits the headers that follow a chunked body too.
            room = _LONGEST_HEAD - self.incomplete_size
            if room <= 0:
                self.send_400_response(f"The headers are over the limit of {_LONGEST_HEAD} bytes.")
                return
            # No more is parsed than a head may take, until it is seen to end.
            part, data = (data, b"") if self._is_in_body else (data[:room], data[room:])
            self.incomplete_size += len(part)
            self._is_partway = True
            super().data_received(part)
        if self._is_partway:
            self._await_more()

    def on_headers_complete(self) -> None:
        self._is_in_body = self._is_partway = True
        super().on_headers_complete()
        if not self.parser.should_upgrade():
            held = FirstWriteHeld(self.transport, self.loop)
            self.cycle.transport = cast("asyncio.Transport", held)

    def on_message_complete(self) -> None:
        self._is_in_body = self._is_partway = False
        super().on_message_complete()
        if not self.pipeline:
            # Only a socket that is being read shows that the client has gone.
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._writing_timer = self.loop.call_later(self.patience, self._drop, "reading")

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._writing_timer:
            self._writing_timer.cancel()

    def _await_more(self) -> None:
        self._reading_timer = self.loop.call_later(self.patience, self._give_up_reading)

    def _give_up_reading(self) -> None:
        if self.flow.read_paused:  # it is we who keep the client waiting
            self._await_more()
        elif self._is_partway:
            self._drop("sending")
        else:
            self.transport.close()

    def _drop(self, stopped: str) -> None:
        _log.warning("dropped a stalled client", stopped=stopped, seconds=self.patience)
        self.transport.abort()
