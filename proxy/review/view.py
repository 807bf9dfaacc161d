"""A request laid out for the page. Long texts are abridged, and fetched whole on demand."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from proxy.core.conversation import Conversation, Message
from proxy.core.plan import Quote
from proxy.core.transcript import full_text
from proxy.review.case import Case, answer_text, remarks_on
from proxy.review.diff import Change, changes

_SHOWN = 500


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    """A stretch of a message's text, or the number of characters that are left out here."""

    text: str = ""
    score: float | None = None
    """Set where the prompt quotes it."""
    omitted: int = 0


class Shown(msgspec.Struct, gc=False):
    role: str
    tokens: int
    spans: list[Span]


class View(msgspec.Struct, kw_only=True):
    record: dict[str, object]
    question: str
    observed: bool
    budget: int
    budget_name: str
    planned_tokens: int
    sections: dict[str, int]
    """How the planned prompt spends its tokens."""
    changes: list[Change]
    received: list[Shown]
    sent: list[Shown] | None
    answer: str
    warnings: Sequence[str]
    notes: list[str]
    """Why the mode acted, or did not."""


def view(case: Case) -> View:
    budget, budget_name = case.budget
    marked = zip(case.received.messages, case.verdicts, strict=True)
    return View(
        record=case.record.as_row(),
        question=case.prompt.question,
        observed=case.observed,
        budget=budget,
        budget_name=budget_name,
        planned_tokens=case.plan.tokens,
        sections=_sections(case) if case.sent else {},
        changes=changes(case),
        received=[shown(message, verdict.quotes) for message, verdict in marked],
        sent=listing(case.sent) if case.sent else None,
        answer=answer_text(case.record, case.outcome),
        warnings=remarks_on(case.prompt, case.outcome),
        notes=[decision.reason for decision in case.prompt.plan if decision.is_note],
    )


def listing(prompt: Conversation) -> list[Shown]:
    return [shown(message) for message in prompt.messages]


def shown(message: Message, quotes: Sequence[Quote] = (), *, whole: bool = False) -> Shown:
    text, spans, at = full_text(message), [], 0
    for quote in sorted(quotes, key=lambda quote: quote.start):
        if quote.stop > at:
            spans += _unquoted(text[at : quote.start], whole)
            spans.append(Span(text[max(at, quote.start) : quote.stop], quote.score))
            at = quote.stop
    return Shown(message.role, message.tokens, spans + _unquoted(text[at:], whole))


def _unquoted(text: str, whole: bool) -> list[Span]:
    if whole or len(text) <= 2 * _SHOWN:
        return [Span(text)] if text else []
    # Whole words, where the script has spaces.
    stop = max(text.rfind(" ", 0, _SHOWN), text.rfind("\n", 0, _SHOWN))
    stop = stop if stop > _SHOWN // 2 else _SHOWN
    start = len(text) - _SHOWN // 2
    start = text.find("\n", start, start + 60) + 1 or text.find(" ", start, start + 30) + 1 or start
    return [Span(text[:stop]), Span(omitted=start - stop), Span(text[start:])]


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
