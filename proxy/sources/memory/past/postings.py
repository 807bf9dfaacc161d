"""The stored index of words, by which a few turns are found in a past of any size."""

import math
from collections import Counter
from collections.abc import Sequence

from proxy.core.body import digest
from proxy.sources.memory.past.turns import Turn
from proxy.stores.database import Connection

_MOST_OF_SAID, _MOST_OF_ANSWER = 300, 100
_MOST_ASKED = 32
_NEWEST = 300
"""A word is looked up in this many of the turns that have it, so rare ones reach furthest."""
_ANSWER_WEIGHT = 0.5

Postings = list[tuple[int, bool]]


def postings_of(tenant: str, user: str, turn: Turn) -> Postings:
    """Each of a turn's main words, and whether only the answer has it."""
    answered = dict.fromkeys(_terms(turn.answer, _MOST_OF_ANSWER), True)
    said = dict.fromkeys(_terms(turn.said, _MOST_OF_SAID), False)
    return [(_number(tenant, user, term), side) for term, side in (answered | said).items()]


def add_postings(connection: Connection, seq: int, postings: Postings) -> None:
    sql = "INSERT INTO remembered_terms VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    connection.executemany(sql, [(term, seq, in_answer) for term, in_answer in postings])


def remove_postings(connection: Connection, seqs: Sequence[int]) -> None:
    connection.executemany("DELETE FROM remembered_terms WHERE turn = ?", [(n,) for n in seqs])


def matches(connection: Connection, tenant: str, user: str, text: str) -> list[tuple[int, bool]]:
    """The turns that share most with a text, best first, and whether their answer adds to that."""
    asked = [_number(tenant, user, term) for term in _terms(text, _MOST_ASKED)]
    if not asked:
        return []
    one = f"SELECT * FROM remembered_terms WHERE term = ? ORDER BY turn DESC LIMIT {_NEWEST}"
    sql = " UNION ALL ".join(f"SELECT * FROM ({one}) AS t{n}" for n in range(len(asked)))
    rows = connection.execute(sql, asked).fetchall()
    counts = Counter(term for term, _, _ in rows)
    rarity = {term: math.log(1 + _NEWEST / count) for term, count in counts.items()}
    scores, answered = dict[int, float](), set[int]()
    for term, seq, in_answer in rows:
        scores[seq] = scores.get(seq, 0) + rarity[term] * (_ANSWER_WEIGHT if in_answer else 1)
        if in_answer:
            answered.add(seq)
    ranked = sorted(scores, key=lambda seq: (round(scores[seq], 6), seq), reverse=True)
    return [(seq, seq in answered) for seq in ranked]


def _terms(text: str, most: int) -> list[str]:
    from proxy.retrieval.terms import terms

    return [term for term, _ in Counter(terms(text)).most_common(most)]


def _number(tenant: str, user: str, term: str) -> int:
    return int.from_bytes(digest(f"{tenant}\0{user}\0{term}".encode())[:8], signed=True)
