"""A record's rows: those written before its request is sent, and those written after."""

from collections.abc import Sequence
from itertools import groupby, takewhile

import msgspec

from proxy.archive import pieces
from proxy.archive.erasures import erased_since
from proxy.archive.record import COLUMNS, Outcome, Prompt, Record
from proxy.core.body import Body, landmarks
from proxy.core.memo import Memo
from proxy.core.plan import Decision
from proxy.stores.database import Connection, placeholders

_LARGE_RESPONSE = 8000
_NAMES = ", ".join(f'"{name}"' for name in COLUMNS)
_INSERT = f"INSERT INTO records ({_NAMES}) VALUES ({placeholders(len(COLUMNS))}) RETURNING seq"
_FIRST_LATE = COLUMNS.index("state")
_UPDATE = (
    f"UPDATE records SET {', '.join(f'{name} = ?' for name in COLUMNS[_FIRST_LATE:])} WHERE seq = ?"
)
_RECIPES = (
    "SELECT received, sent, plan FROM prompts JOIN records USING (seq) WHERE seq = ? AND tenant = ?"
)
_LONG_HISTORY = 32
_newest_turns: Memo[tuple[str, bytes], int] = Memo(5000)


def insert(connection: Connection, record: Record, prompt: Prompt | None) -> int:
    """Write a new record, and give its `seq`."""
    seq: int = connection.execute(_INSERT, msgspec.structs.astuple(record)).fetchone()[0]
    if prompt is None:
        return seq
    is_untouched = prompt.sent is prompt.received
    bodies = [
        prompt.received,
        None if is_untouched else prompt.sent,
        _plan_body(prompt.plan),
        Body.whole(msgspec.json.encode(prompt.inputs)),
        Body.array(prompt.materials),
        prompt.translated,
    ]
    beside = _last_turn(connection, record.tenant, prompt.received, seq)
    received, sent, *others = pieces.store(connection, record.tenant, bodies, beside)
    connection.execute(
        "INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (seq, prompt.question, received, received if is_untouched else sent, *others),
    )
    return seq


def _last_turn(connection: Connection, tenant: str, received: Body, seq: int) -> list[bytes]:
    """The recipes of the prompt that this long one probably continues, if that is still stored."""
    if len(received.digests) < _LONG_HISTORY:
        return []
    key = tenant, next(landmarks(received.digests))
    last = _newest_turns.get(key)
    _newest_turns.put(key, seq)
    row = connection.execute(_RECIPES, (last, tenant)).fetchall() if last else []
    return [recipe for recipes in row for recipe in recipes if recipe]


def attach_translation(connection: Connection, seq: int, record: Record, body: Body) -> None:
    if _keeps_text(connection, seq, record):
        [recipe] = pieces.store(connection, record.tenant, [body])
        connection.execute("UPDATE prompts SET translated = ? WHERE seq = ?", (recipe, seq))


def complete(connection: Connection, seq: int, record: Record, outcome: Outcome | None) -> None:
    """Add how a request ended. Twice is harmless, as a commit can succeed and be reported lost."""
    connection.execute(_UPDATE, (*msgspec.structs.astuple(record)[_FIRST_LATE:], seq))
    if outcome is None:
        return
    warnings, notes = map(msgspec.json.encode, (outcome.warnings, outcome.notes))
    body, recipe = outcome.body, None
    # A response of the Responses API repeats its request's tools and instructions.
    if len(body) > _LARGE_RESPONSE and _keeps_text(connection, seq, record):
        body, [recipe] = b"", pieces.store(connection, record.tenant, [Body.whole(body)])
    # The prompt may have been erased meanwhile, and then its answer must not be kept either.
    connection.execute(
        "INSERT INTO responses SELECT seq, ?, ?, ?, ?, ?, ? FROM prompts WHERE seq = ? "
        "ON CONFLICT DO NOTHING",
        (outcome.answer, outcome.error, warnings, notes, body, recipe, seq),
    )


def _keeps_text(connection: Connection, seq: int, record: Record) -> bool:
    """Whether a record may have more pieces. One that is being erased would leave them behind."""
    has_prompt = connection.execute("SELECT 1 FROM prompts WHERE seq = ?", (seq,)).fetchall()
    is_erased = erased_since(connection, record.tenant, record.user, record.created)
    return bool(has_prompt) and not is_erased


def _plan_body(plan: Sequence[Decision]) -> Body:
    """A plan in pieces, so that those which change only at a cut are stored once.

    Its opening changes every turn, and so does what is put before the question.
    """
    opening = sum(1 for _ in takewhile(lambda decision: decision.action == "keep", plan))
    rest = groupby(plan[opening:], lambda decision: decision.place == "question")
    runs = [plan[:opening], *(list(run) for _, run in rest)]
    return Body.joined(b"[", [msgspec.json.encode(run)[1:-1] for run in runs if run], b"]")
