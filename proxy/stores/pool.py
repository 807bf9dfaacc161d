"""Database connections between uses."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

_MOST_IDLE = 4


class _Closable(Protocol):
    def close(self) -> None: ...


class Pool[C: _Closable]:
    """Connects on demand and never waits, so an outage shows at once, and so does its end.

    The process's threads bound the number of connections in use.
    """

    def __init__(self, connect: Callable[[], C], is_fit: Callable[[C], bool]) -> None:
        self._connect, self._is_fit = connect, is_fit
        self._idle: deque[C] = deque()

    def take(self) -> C:
        while connection := self._newest():
            if self._is_fit(connection):
                return connection
            connection.close()
        return self._connect()

    def give_back(self, connection: C) -> None:
        if len(self._idle) < _MOST_IDLE and self._is_fit(connection):
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        while connection := self._newest():
            connection.close()

    def _newest(self) -> C | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
