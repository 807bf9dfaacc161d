"""Giving each request its place in a conversation.

This is done in batches when someone looks, and never while a request is served. A batch is worked
out first, and written in a short transaction unless another process has got there before.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from proxy.archive import pieces
from proxy.archive.conversations.keys import Key, Keys
from proxy.archive.conversations.signatures import Signatures, signature_of
from proxy.core.scope import Scope
from proxy.dialects.registry import DIALECTS
from proxy.dialects.responses.chains import name_given_by
from proxy.stores.database import Connection, Database, among

_BATCH = 500
_RUNNING = 0
"""The digest that marks a request whose answer has yet to leave its keys."""
_REQUESTS = (
    'SELECT r.seq, r.tenant, r."user", r.session, r.task, r.dialect, r.state, '
    "(SELECT seq FROM records WHERE id = r.parent), p.received, a.body, a.recipe FROM records r "
    "LEFT JOIN prompts p ON p.seq = r.seq LEFT JOIN responses a ON a.seq = r.seq"
)
_HOLDERS = "SELECT seq, lasting FROM turn_keys WHERE digest = ? ORDER BY seq DESC LIMIT ?"
_one_at_a_time = threading.Lock()


class _Request(NamedTuple):
    """A row of `_REQUESTS`."""

    seq: int
    tenant: str
    user: str
    session: str
    task: str
    dialect: str
    state: str
    retry_of: int | None
    received: bytes | None
    response: bytes | None
    response_recipe: bytes | None

    @property
    def scope(self) -> Scope:
        """A session is one conversation, whatever its tasks."""
        return Scope(self.tenant, self.user, self.session, "" if self.session else self.task)


def link_requests(database: Database, patience: float = math.inf) -> int:
    """Link the requests that have come since the last call, for up to `patience` seconds.

    It gives the number of requests that are left.
    """
    signatures, deadline = Signatures(), time.monotonic() + patience
    while _link_a_batch(database, signatures):
        if time.monotonic() > deadline:
            return unlinked(database)
    return 0


def _link_a_batch(database: Database, signatures: Signatures) -> bool:
    """Whether there is more to do."""
    with _one_at_a_time:
        with database.reading() as connection:
            batch = _Batch(connection, signatures)
        if not (batch.new or batch.ended):
            return False
        with database.writing() as connection:
            return not batch.write(connection) or len(batch.new) == _BATCH


def unlinked(database: Database) -> int:
    """How many requests have come since the newest that is linked."""
    sql = "SELECT COUNT(*) FROM records WHERE seq > ? AND origin = 'request'"
    with database.reading() as connection:
        return int(connection.execute(sql, (_linked_up_to(connection),)).fetchone()[0])


def _linked_up_to(connection: Connection) -> int:
    return int(connection.execute("SELECT MAX(seq) FROM turns").fetchone()[0] or 0)


class _Batch:
    """The next requests with their links, and the linked ones that have ended meanwhile."""

    def __init__(self, connection: Connection, signatures: Signatures) -> None:
        self._after = _linked_up_to(connection)
        self._turns: dict[int, tuple[int, int | None]] = {}
        """The conversation and the previous request of each new one."""
        self._left: dict[int, list[Key]] = {}
        self._holders = defaultdict[int, list[tuple[int, bool]]](list)
        """By digest, oldest first: who left it in this batch, and whether it lasts."""
        self._continued = set[int]()

        running = f"r.seq IN (SELECT seq FROM turn_keys WHERE digest = {_RUNNING})"
        self.ended = _requests(connection, f"{running} AND r.state != 'open'")
        self.new = _requests(connection, f"r.seq > {self._after} AND r.origin = 'request'")
        requests = self.ended + self.new
        read = signatures.of(connection, [(r.tenant, r.dialect, r.received) for r in requests])
        keys = {
            r.seq: Keys(r.scope, signature) for r, signature in zip(requests, read, strict=True)
        }
        sought = {request.seq: keys[request.seq].sought() for request in self.new}
        self._stored = _stored(connection, {key for each in sought.values() for key in each})

        for request in self.ended:
            self._leave(request.seq, _left_by_answer(connection, request, keys[request.seq]))
        for request in self.new:
            previous = request.retry_of or self._holder(connection, sought[request.seq])
            self._link(connection, request.seq, previous)
            own = keys[request.seq]
            self._leave(request.seq, own.left() + _left_by_answer(connection, request, own))

    def _leave(self, seq: int, keys: list[Key]) -> None:
        self._left[seq] = keys
        for digest, is_lasting in keys:
            self._holders[digest].append((seq, is_lasting))

    def _holder(self, connection: Connection, sought: Sequence[int]) -> int | None:
        """The newest request that holds the first of these keys that any holds."""
        for digest in sought:
            holders = self._holders.get(digest, [])
            while holders and not self._serves(*holders[-1]):
                holders.pop()
            if holders:
                return holders[-1][0]
            if digest in self._stored:
                rows = connection.execute(_HOLDERS, (digest, len(self._continued) + 1)).fetchall()
                if found := next((row[0] for row in rows if self._serves(*row)), None):
                    return int(found)
        return None

    def _serves(self, seq: int, is_lasting: bool) -> bool:
        return is_lasting or seq not in self._continued

    def _link(self, connection: Connection, seq: int, previous: int | None) -> None:
        sql = "SELECT conversation FROM turns WHERE seq = ?"
        earlier = previous and (
            self._turns.get(previous) or connection.execute(sql, (previous,)).fetchone()
        )
        if previous and earlier:
            self._turns[seq] = earlier[0], previous
            self._continued.add(previous)
        else:
            self._turns[seq] = seq, None

    def write(self, connection: Connection) -> bool:
        """False if the batch is out of date: it was linked, or some of it erased, meanwhile."""
        requests = self.ended + self.new
        sql = "SELECT r.seq, p.seq FROM records r LEFT JOIN prompts p ON p.seq = r.seq WHERE r.seq"
        present = dict(among(connection, sql, [request.seq for request in requests]))
        is_intact = present == {r.seq: r.seq if r.received else None for r in requests}
        if not is_intact or _linked_up_to(connection) != self._after:
            return False
        connection.executemany(
            "INSERT INTO turns VALUES (?, ?, ?)", [(s, *turn) for s, turn in self._turns.items()]
        )
        connection.executemany(
            f"DELETE FROM turn_keys WHERE digest = {_RUNNING} AND seq = ?",
            [(request.seq,) for request in self.ended],
        )
        connection.executemany(
            "DELETE FROM turn_keys WHERE seq = ? AND lasting = 0",
            [(seq,) for seq in self._continued if seq <= self._after],
        )
        left = [
            (key.digest, seq, key.is_lasting) for seq, keys in self._left.items() for key in keys
        ]
        connection.executemany(
            "INSERT INTO turn_keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [row for row in left if self._serves(*row[1:])],
        )
        return True


def _requests(connection: Connection, condition: str) -> list[_Request]:
    sql = f"{_REQUESTS} WHERE {condition} ORDER BY r.seq LIMIT {_BATCH}"
    return [_Request(*row) for row in connection.execute(sql)]


def _stored(connection: Connection, digests: Iterable[int]) -> set[int]:
    """Those of these keys that earlier batches left."""
    rows = among(connection, "SELECT DISTINCT digest FROM turn_keys WHERE digest", list(digests))
    return {digest for (digest,) in rows}


def _left_by_answer(connection: Connection, request: _Request, keys: Keys) -> list[Key]:
    if request.state == "open":
        return [Key(_RUNNING)]
    body = pieces.response(connection, request.tenant, request.response, request.response_recipe)
    dialect = DIALECTS[request.dialect]
    answer = dialect.answer(body)
    items = dialect.reply_items(answer) if answer.text or answer.calls else []
    is_whole = request.state in ("complete", "unsaved")
    return keys.left_by_answer(signature_of(items), name_given_by(body), is_whole=is_whole)
