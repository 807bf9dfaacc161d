"""A request laid out for the page."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from proxy.archive.cache_hits import QuestionBehind, questions_behind
from proxy.archive.reader import ArchiveReader
from proxy.archive.record import Outcome, Record
from proxy.core.errors import NotFound
from proxy.dialects.readable import decoded, readable_in
from proxy.models.table import Models
from proxy.review.case import Case, remarks_on, said_in
from proxy.review.diff import Change, changes
from proxy.review.ending import Ending
from proxy.review.listing import Definition, Listing, Shown, definitions


class CacheHit(msgspec.Struct):
    """What the `cache` mode matched a request with."""

    tier: str
    score: float
    questions: list[QuestionBehind]


class Outline(msgspec.Struct, kw_only=True):
    """All that is known of a record whose text is not in the archive."""

    record: dict[str, object]
    ending: Ending
    has_text: bool = False


class View(Outline, kw_only=True):
    question: str
    observed: bool
    budget: int
    budget_name: str
    planned_tokens: int
    sections: dict[str, int]
    """How the planned prompt spends its tokens."""
    changes: list[Change]
    definitions: list[Definition]
    received: list[Shown]
    sent: list[Shown] | None
    bodies: list[str]
    """The names of the exact bodies that can be fetched."""
    thinking: str
    answer: str
    cache_hit: CacheHit | None
    warnings: Sequence[str]
    notes: list[str]
    """Why the mode acted, or did not."""


def view(archive: ArchiveReader, record: Record, models: Models) -> Outline:
    try:
        case = Case.load(archive, record, models)
    except NotFound:
        return Outline(record=record.as_row(), ending=Ending.of(record, Outcome()))
    budget, budget_name = case.budget
    received = Listing(case.received_request, case.received)
    sent = received if case.sent is case.received else None
    if case.sent and not sent:
        sent = Listing(case.sent_request, case.sent)
    response = readable_in(decoded(case.outcome.body))
    return View(
        record=record.as_row(),
        ending=Ending.of(record, case.outcome),
        has_text=True,
        question=case.prompt.question,
        observed=case.observed,
        budget=budget,
        budget_name=budget_name,
        planned_tokens=case.plan.tokens,
        sections=_sections(case) if case.sent else {},
        changes=changes(case),
        definitions=definitions(case.sent_request),
        received=[received.message(n, verdict.quotes) for n, verdict in enumerate(case.verdicts)],
        sent=sent.messages() if sent else None,
        bodies=list(case.bodies),
        thinking="\n".join(dict.fromkeys(p.text for p in response if p.kind == "thinking")),
        answer=said_in(record, case.outcome),
        cache_hit=cache_hit(archive, record, case.outcome),
        warnings=remarks_on(case.prompt, case.outcome),
        notes=[decision.reason for decision in case.prompt.plan if decision.is_note],
    )


def cache_hit(archive: ArchiveReader, record: Record, outcome: Outcome) -> CacheHit | None:
    if not (questions := questions_behind(archive, record, outcome)):
        return None
    note = outcome.notes["cache"]
    return CacheHit(note["tier"], note["score"], questions)


def _sections(case: Case) -> dict[str, int]:
    plan, conversation = case.plan, case.received
    sizes = Counter({"tools": conversation.extra if case.tools else 0})
    for index in plan.kept:
        if index < conversation.lead:
            sizes["system"] += plan.size(index)
        else:
            sizes["history" if index < conversation.question else "this turn"] += plan.size(index)
    if not case.tools:
        sizes["this turn"] += conversation.extra
    turn = sizes.pop("this turn", 0)
    for insert in plan.inserts:
        sizes[insert.section] += insert.tokens
    return dict(+sizes + Counter({"this turn": turn}))
