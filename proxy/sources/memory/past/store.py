"""Remembered conversations, in the durable store."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from proxy.core.body import digest
from proxy.core.errors import NotFound
from proxy.core.scope import Scope
from proxy.sources.memory.past.postings import Postings, add_postings, postings_of, remove_postings
from proxy.sources.memory.past.profile import about_self
from proxy.sources.memory.past.turns import Turn, taken_back
from proxy.sources.memory.retractions import Retraction, retractions, values_in, without
from proxy.stores.database import Connection, Database, placeholders
from proxy.text.brief import brief

OWNED = 'tenant = ? AND "user" = ?'
_BATCH = 200
"""This many turns are written or deleted at once, so that other writers get their turn."""
_REGENERATED_WITHIN = 86_400
_SURELY_SAME = 2
"""Conversations that share this many turns are one. A first turn alone may be a common opening."""


class HeldTurn(NamedTuple):
    seq: int
    conversation: str
    created: float
    turn: Turn


class HeldConversation(msgspec.Struct, frozen=True):
    id: str
    started: float
    ended: float
    turns: int
    opening: str


class ShownTurn(msgspec.Struct, frozen=True):
    created: float
    said: str
    answer: str


class PastStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def hold(self, scope: Scope, turns: Sequence[Turn]) -> None:
        """Add a conversation's newest turn, and those before it that follow the last one held."""
        with self._database.reading() as connection:
            start, conversation = place_of(connection, scope, turns)
        conversation = conversation or secrets.token_hex(6)
        new = _as_held(turns[start:])
        for first in range(0, len(new), _BATCH):
            batch = new[first : first + _BATCH]
            postings = [postings_of(scope.tenant, scope.user, turn) for turn in batch]
            with self._database.writing() as connection:
                for at, turn in enumerate(batch):
                    depth = start + first + at
                    _delete(connection, superseded(connection, scope, turn, depth))
                    _insert(connection, scope, conversation, turn, postings[at])

    def conversations(self, tenant: str, user: str) -> list[HeldConversation]:
        """Oldest first."""
        sql = (
            "SELECT c.conversation, started, ended, turns, said FROM (SELECT conversation, "
            "MIN(created) AS started, MAX(created) AS ended, COUNT(*) AS turns, MIN(seq) AS opener "
            f"FROM remembered_turns WHERE {OWNED} AND size > 0 GROUP BY conversation) AS c "
            "JOIN remembered_turns ON seq = opener ORDER BY seq"
        )
        with self._database.reading() as connection:
            rows = connection.execute(sql, (tenant, user)).fetchall()
        return [
            HeldConversation(id, started, ended, turns, brief(said))
            for id, started, ended, turns, said in rows
        ]

    def transcript(self, tenant: str, user: str, conversation: str) -> list[ShownTurn]:
        held = self._turns(tenant, user, conversation)
        return [ShownTurn(each.created, each.turn.said, each.turn.answer) for each in held]

    def _turns(self, tenant: str, user: str, conversation: str) -> list[HeldTurn]:
        with self._database.reading() as connection:
            where = "conversation = ? AND size > 0 ORDER BY seq"
            if held := select(connection, tenant, user, where, conversation):
                return held
        raise NotFound(f"User {user!r} has no conversation with the id {conversation[:100]!r}.")

    def remove(self, tenant: str, user: str, conversation: str) -> None:
        held = self._turns(tenant, user, conversation)
        self._rewrite(tenant, user, {h.seq: h.turn._replace(said="", answer="") for h in held})

    def take_back(self, tenant: str, user: str, retraction: Retraction, values: set[str]) -> None:
        """Erase what a retraction covers, and every clause that has one of the values it told."""
        held = self._having(tenant, user, retraction.clue)
        values = values | values_in([c for each in held for c in each.turn.covered_by(retraction)])
        for value in values if retraction.clue else ():
            held += self._having(tenant, user, value.lower())
        after = ((each, each.turn.after(retraction, values)) for each in held)
        self._rewrite(tenant, user, {each.seq: turn for each, turn in after if turn != each.turn})

    def unsay(self, tenant: str, user: str, words: str) -> None:
        """Erase the words that a fact came from."""
        self.take_back(tenant, user, Retraction.of_quote(words), values_in([words]))

    def forget_user(self, tenant: str, user: str) -> int:
        """Gives the number of conversations."""
        count = len(self.conversations(tenant, user))
        self._delete_all(OWNED, (tenant, user))
        return count

    def expire(self, days: float | None) -> int:
        """Delete every user's turns that are older than this, and give their number."""
        return self._delete_all("created < ?", (time.time() - days * 86_400,)) if days else 0

    def _having(self, tenant: str, user: str, letters: str) -> list[HeldTurn]:
        # SQLite folds the case of ASCII only, so other cased scripts cannot narrow the search.
        is_foldable = letters.isascii() or letters == letters.upper()
        pattern = f"%{letters}%" if is_foldable else "%"
        with self._database.reading() as connection:
            where = "size > 0 AND (said LIKE ? OR answer LIKE ?)"
            return select(connection, tenant, user, where, pattern, pattern)

    def _rewrite(self, tenant: str, user: str, turns: dict[int, Turn]) -> None:
        sql = (
            "UPDATE remembered_turns SET said = ?, answer = ?, size = ?, lasting = ? WHERE seq = ?"
        )
        seqs = list(turns)
        for first in range(0, len(seqs), _BATCH):
            batch = seqs[first : first + _BATCH]
            with self._database.writing() as connection:
                remove_postings(connection, batch)
                for seq in batch:
                    turn = turns[seq]
                    row = (turn.said, turn.answer, turn.size, _lasting(turn), seq)
                    if connection.execute(sql, row).rowcount:
                        add_postings(connection, seq, postings_of(tenant, user, turn))

    def _delete_all(self, where: str, values: Sequence[Any]) -> int:
        sql, count = f"SELECT seq FROM remembered_turns WHERE {where} LIMIT {_BATCH}", 0
        while True:
            with self._database.writing() as connection:
                seqs = [seq for (seq,) in connection.execute(sql, values)]
                _delete(connection, seqs)
            if not seqs:
                return count
            count += len(seqs)


def select(
    connection: Connection, tenant: str, user: str, where: str, *values: object
) -> list[HeldTurn]:
    """The user's turns that meet a condition."""
    columns = f"seq, conversation, created, {', '.join(Turn._fields)}"
    sql = f"SELECT {columns} FROM remembered_turns WHERE {OWNED} AND {where}"
    rows = connection.execute(sql, (tenant, user, *values))
    return [HeldTurn(row[0], row[1], row[2], Turn(*row[3:])) for row in rows]


def place_of(connection: Connection, scope: Scope, turns: Sequence[Turn]) -> tuple[int, str]:
    """How many of these turns need no holding, and their conversation's id if it has one."""
    named = digest(scope.session.encode()).hex()[:12] if scope.session else ""
    history = [turn.identity for turn in turns[:-1]]
    # Nearly always, the turn before the newest is held.
    for identities in filter(None, (history[-1:], history[:-1])):
        where = f"identity IN ({placeholders(len(identities))})"
        sql = f"SELECT identity, conversation FROM remembered_turns WHERE {OWNED} AND {where}"
        # A plain `seq` would have SQLite walk all the user's turns in order.
        rows = connection.execute(
            f"{sql} ORDER BY seq + 0", (scope.tenant, scope.user, *identities)
        )
        if held := dict(rows):
            last = max(at for at, identity in enumerate(history) if identity in held)
            start, conversation = last + 1, held[history[last]]
            if start < _SURELY_SAME and _went_another_way(
                connection, scope, conversation, turns[start]
            ):
                conversation = ""
            return start, named or conversation
    return 0, named


def superseded(connection: Connection, scope: Scope, turn: Turn, depth: int) -> list[int]:
    """The held turns that this one says again, or is the regenerated or edited form of."""
    owner = (scope.tenant, scope.user)
    # A turn that others follow may be a branch which the user means to keep.
    sql = (
        f"SELECT seq FROM remembered_turns AS t WHERE {OWNED} AND NOT EXISTS "
        f"(SELECT 1 FROM remembered_turns WHERE {OWNED} AND follows = t.identity)"
    )
    conditions: dict[str, list[object]] = {"identity = ?": [turn.identity]}
    if turn.follows and (scope.session or depth >= _SURELY_SAME):
        conditions["follows = ?"] = [turn.follows]
    else:
        lately = time.time() - _REGENERATED_WITHIN
        conditions["follows = ? AND question = ? AND created > ?"] = [
            turn.follows,
            turn.question,
            lately,
        ]
    return [
        seq
        for where, values in conditions.items()
        for (seq,) in connection.execute(f"{sql} AND {where}", (*owner, *owner, *values))
    ]


def _went_another_way(connection: Connection, scope: Scope, conversation: str, turn: Turn) -> bool:
    """Whether the conversation has another question in this turn's place."""
    where = "follows = ? AND question <> ? AND conversation = ? LIMIT 1"
    values = (turn.follows, turn.question, conversation)
    return bool(select(connection, scope.tenant, scope.user, where, *values))


def _as_held(turns: Sequence[Turn]) -> list[Turn]:
    """The turns without secrets, or what one of them takes back of those before it."""
    held: list[Turn] = []
    for turn in map(Turn.without_secrets, turns):
        for retraction in retractions(turn.said):
            held = list(taken_back(held, retraction, set()))
            if retraction.kind != "instruction":
                turn = turn._replace(said=without(turn.said, [retraction.words]), answer="")
        held.append(turn)
    return held


def _lasting(turn: Turn) -> float:
    return max((score for score, _ in about_self(turn.said)), default=0.0)


def _insert(
    connection: Connection, scope: Scope, conversation: str, turn: Turn, postings: Postings
) -> None:
    columns = f'tenant, "user", conversation, created, size, lasting, {", ".join(Turn._fields)}'
    row = (scope.tenant, scope.user, conversation, time.time(), turn.size, _lasting(turn), *turn)
    sql = (
        f"INSERT INTO remembered_turns ({columns}) VALUES ({placeholders(len(row))}) RETURNING seq"
    )
    [(seq,)] = connection.execute(sql, row).fetchall()
    add_postings(connection, seq, postings)


def _delete(connection: Connection, seqs: Sequence[int]) -> None:
    if seqs:
        remove_postings(connection, seqs)
        connection.executemany("DELETE FROM remembered_turns WHERE seq = ?", [(n,) for n in seqs])
