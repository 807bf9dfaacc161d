"""Reading the part of a user's past that one request may need. It is bounded, whatever the past."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from proxy.core.scope import Scope
from proxy.sources.memory.past.postings import matches
from proxy.sources.memory.past.store import OWNED, HeldTurn, place_of, select, superseded
from proxy.sources.memory.past.turns import Turn
from proxy.stores.database import Connection, placeholders

_WHOLE_TURNS, _WHOLE_TOKENS = 600, 32_000
"""A past within both is searched whole."""
_MOST_MATCHES, _BEST_MATCHES, _NEIGHBOURS, _NEWEST = 120, 8, 4, 20
_MATCH_TOKENS, _ANSWER_TOKENS, _OTHER_TOKENS = 5000, 4000, 3000
_SEQUELS = 2
_BRIEF_ANSWER = 400
_MOST_PERSONAL = 40


class Shortlist(NamedTuple):
    """Turns of other conversations, oldest first."""

    searched: list[HeldTurn]
    personal: list[HeldTurn]
    """Those in which the user says most about themselves."""


class Shortlister:
    """Makes the shortlist for a request with these turns."""

    def __init__(
        self, connection: Connection, scope: Scope, turns: Sequence[Turn], since: float
    ) -> None:
        self._connection, self._scope, self._since = connection, scope, since
        self._conversation = place_of(connection, scope, turns)[1]
        self._present = {turn.question for turn in turns}
        self._replaced = superseded(connection, scope, turns[-1], len(turns) - 1) if turns else []

    def shortlist(self, question: str) -> Shortlist:
        owner = (self._scope.tenant, self._scope.user)
        sql = f"SELECT size FROM remembered_turns WHERE {OWNED} ORDER BY seq DESC LIMIT ?"
        sizes = [size for (size,) in self._connection.execute(sql, (*owner, _WHOLE_TURNS))]
        if not sizes:
            return Shortlist([], [])
        if len(sizes) < _WHOLE_TURNS and sum(sizes) <= _WHOLE_TOKENS:
            searched = self._read("size > 0")
        else:
            searched = self._matching(question)
        where = "lasting > 0 AND conversation <> ? ORDER BY lasting DESC, seq DESC LIMIT ?"
        personal = self._read(where, self._conversation, _MOST_PERSONAL)
        return Shortlist(sorted(searched), sorted(personal))

    def _matching(self, question: str) -> list[HeldTurn]:
        """The turns that share its words, those around the best of them, and the newest."""
        scope = self._scope
        found = matches(self._connection, scope.tenant, scope.user, question)
        # The present conversation's own turns may well be the best matches.
        found = found[: _MOST_MATCHES + min(len(self._present), _MOST_MATCHES)]
        read = self._read(f"seq IN ({placeholders(len(found))})", *dict(found)) if found else []
        by_seq = {held.seq: held for held in read}
        best = [by_seq[seq] for seq, _ in found if seq in by_seq]
        others = [near for held in best[:_BEST_MATCHES] for near in self._around(held)]
        newest = self._read("size > 0 ORDER BY seq DESC LIMIT ?", _NEWEST)

        # Long answers are most of a past, so only those of the best matches are searched.
        # What was asked for is often delivered a turn later.
        sequels = [near for held in best[:_SEQUELS] for near in self._after(held, 1)]
        whole = {held.seq: held for held in [*best[:_SEQUELS], *sequels, *best, *newest[:1]]}
        chosen = {held.seq: held for held in _within(whole.values(), _ANSWER_TOKENS)}
        for group, room in ((best, _MATCH_TOKENS), ([*others, *newest], _OTHER_TOKENS)):
            new = {held.seq: _briefly(held) for held in group if held.seq not in chosen}
            chosen |= {held.seq: held for held in _within(new.values(), room)}
        return list(chosen.values())

    def _around(self, held: HeldTurn) -> list[HeldTurn]:
        where = "conversation = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        before = self._read(where, held.conversation, held.seq, _NEIGHBOURS)
        return before + self._after(held, _NEIGHBOURS)

    def _after(self, held: HeldTurn, count: int) -> list[HeldTurn]:
        where = "conversation = ? AND seq > ? ORDER BY seq LIMIT ?"
        return self._read(where, held.conversation, held.seq, count)

    def _read(self, where: str, *values: object) -> list[HeldTurn]:
        """Without what has expired, and what the request holds itself or is about to replace."""
        return [
            held
            for held in select(
                self._connection, self._scope.tenant, self._scope.user, where, *values
            )
            if held.created >= self._since
            and held.turn.question not in self._present
            and held.seq not in self._replaced
        ]


def _briefly(held: HeldTurn) -> HeldTurn:
    if len(held.turn.answer) <= _BRIEF_ANSWER:
        return held
    return held._replace(turn=held.turn._replace(answer=""))


def _within(turns: Iterable[HeldTurn], room: int) -> Iterator[HeldTurn]:
    for held in turns:
        if (size := held.turn.size) <= room:
            room -= size
            yield held
