"""The text of records that a search looks in."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from proxy.archive import pieces
from proxy.archive.piece_values import PieceValues
from proxy.archive.record import Record
from proxy.dialects import wire
from proxy.dialects.readable import Readable, decoded, opened, readable_in
from proxy.stores.database import Connection
from proxy.text.literal import Phrase

_SHORTEST_ID = 6
"""Fewer characters start some id by chance."""
_APART = "\0"
"""No phrase is matched across this."""
_ROWS = (
    'SELECT r.seq, r.id, r.tenant, r."user", r.session, r.task, p.received, p.sent, '
    "a.answer, a.error, a.body, a.recipe FROM records r "
    "LEFT JOIN prompts p ON p.seq = r.seq LEFT JOIN responses a ON a.seq = r.seq"
)


class Stored(NamedTuple):
    """A row of `_ROWS`. `received`, `sent` and `response_recipe` are recipes."""

    seq: int
    id: str
    tenant: str
    user: str
    session: str
    task: str
    received: bytes | None
    sent: bytes | None
    answer: str | None
    error: str | None
    response: bytes | None
    response_recipe: bytes | None

    @property
    def awaits_answer(self) -> bool:
        return self.received is not None and self.answer is None


class _Said(msgspec.Struct):
    """A response, less what it repeats of its request."""

    id: Any = None
    choices: Any = None
    output: Any = None
    content: Any = None


_read_said = msgspec.json.Decoder(_Said).decode


def stored(connection: Connection, condition: str, values: Sequence[object]) -> list[Stored]:
    """The records that meet a condition on `records r`, oldest first."""
    sql = f"{_ROWS} WHERE {condition} ORDER BY r.seq"
    return [Stored(*row) for row in connection.execute(sql, values)]


def is_long_enough_for_an_id(phrase: Phrase) -> bool:
    return len(b"".join(phrase.words)) >= _SHORTEST_ID


def body_text(piece: bytes, with_ids: bool) -> str:
    """That of a request, or of any of its pieces."""
    return _joined(readable_in(decoded(piece)), with_ids)


def own_text(
    record: Stored | Record, ending: Iterable[str | None], response: bytes, with_ids: bool
) -> str:
    """What a record holds besides its request: its names, how it ended, and what the model said."""
    said = wire.load(response, _read_said) or _Said()
    parts = readable_in([record.user, record.session, record.task, *ending])
    parts += readable_in([record.id, said.id], "id")
    return _joined(parts + readable_in([said.choices, said.output, said.content]), with_ids)


def _joined(parts: list[Readable], with_ids: bool) -> str:
    texts = [part.text for part in opened(parts) if with_ids or part.kind != "id"]
    return _APART.join(dict.fromkeys(texts))


class TextValues[T]:
    """A value for each record: `read` makes that of a text, and `join` that of several."""

    def __init__(
        self, read: Callable[[str], T], join: Callable[[Iterable[T]], T], *, with_ids: bool
    ) -> None:
        self._read, self._join, self._with_ids = read, join, with_ids
        self._pieces = PieceValues(lambda piece: read(body_text(piece, with_ids)), join)

    def of(self, connection: Connection, records: Sequence[Stored]) -> list[T]:
        """A piece that records share is read once, here or in an earlier call."""
        bodies = [
            [pieces.references(recipe) for recipe in dict.fromkeys((r.received, r.sent)) if recipe]
            for r in records
        ]
        self._pieces.load(
            connection,
            [
                (record.tenant, plain, blocks)
                for record, both in zip(records, bodies, strict=True)
                for _, plain, blocks in both
            ],
        )
        values = []
        for record, both in zip(records, bodies, strict=True):
            small = [body_text(inline, self._with_ids) for inline, _, _ in both if inline]
            own = self._read(_APART.join([*small, self._own_text(connection, record)]))
            shared = [self._pieces.of(plain + blocks) for _, plain, blocks in both]
            values.append(self._join([own, *shared]))
        return values

    def _own_text(self, connection: Connection, record: Stored) -> str:
        response = pieces.response(
            connection, record.tenant, record.response, record.response_recipe
        )
        return own_text(record, (record.answer, record.error), response, self._with_ids)
