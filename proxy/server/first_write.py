"""Sending a response's head together with the start of its body."""

import asyncio


class FirstWriteHeld:
    """What a response needs of a transport. Its first write waits for the second, if that is near.

    uvicorn writes the head on its own, which costs a system call and wakes the client twice.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._is_first, self._held = True, b""

    def write(self, data: bytes) -> None:
        if self._is_first:
            self._is_first, self._held = False, data
            self._loop.call_soon(self._release)
        else:
            data, self._held = self._held + data, b""
            self._transport.write(data)

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._release()
        self._transport.close()

    def _release(self) -> None:
        if self._held and not self._transport.is_closing():
            self.write(b"")
