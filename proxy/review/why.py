"""Tracing a phrase from where it was said or stored to the prompt."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from proxy.archive.prefixes import AHEAD_OF_MESSAGES
from proxy.core.errors import BadRequest
from proxy.core.plan import Decision
from proxy.core.transcript import full_text
from proxy.dialects.readable import Readable, decoded, readable_in
from proxy.dialects.unspoken import unspoken_in
from proxy.review.case import Case, Verdict
from proxy.text.literal import Phrase, Place

_LONGEST_PHRASE = 1000
_MOST_FINDINGS = 50
_AROUND = 60
_WITHIN = {"thinking": "its thinking", "document": "a document", "call": "a call"}

Sight = Literal["seen", "partly", "question", "unseen", "unanswered"]
"""`partly` when some places were sent and some were not; `question` when the only place that was
sent is the question itself; `unanswered` when it was sent, but nothing shows that a model read it.
"""


class Finding(msgspec.Struct, kw_only=True):
    """One place that holds the phrase, and the decision that settled its way from there."""

    where: str
    message: int | None = None
    """The position in the request, from 1."""
    is_question: bool = False
    excerpt: tuple[str, str, str]
    """The text before the phrase, the phrase, and the text after it."""
    fate: str
    selected: bool
    reason: str
    score: float | None = None


class PhraseTrace(msgspec.Struct, kw_only=True):
    text: str
    sight: Sight
    conclusion: str
    """The same as a sentence."""
    received: bool
    stored: bool
    """A source, such as memory, offered it for this request."""
    selected: bool
    """The plan puts it in the prompt. Only under `observe` can this differ from `sent`."""
    sent: bool
    reason: str
    score: float | None
    budget: int
    budget_name: str
    tokens_sent: int
    observed: bool
    places: int
    findings: list[Finding]
    """The first few places: the one that settled it, those that were left out, and the rest."""


def trace(case: Case, text: str) -> PhraseTrace:
    """The phrase's words must stand whole, and in a row. See `text/literal.py`."""
    if not text.strip() or len(text) > _LONGEST_PHRASE:
        raise BadRequest(f"Give a phrase of 1 to {_LONGEST_PHRASE} characters to look for.")
    phrase, request = Phrase(text, whole=True), _Request(case)
    received, stored = request.findings(phrase), list(_in_materials(case, phrase))
    findings = [*received, *stored]
    if not any(finding.selected and not finding.is_question for finding in findings):
        findings += _in_added_text(case, phrase)
    findings.sort(key=lambda finding: (finding.is_question, not finding.selected))
    findings[1:] = sorted(findings[1:], key=lambda finding: finding.selected)

    sent = request.sends(phrase)
    reason = findings[0].reason if findings else _absence(request, text)
    if case.observed:
        reason = f"the request was sent untouched; in the observed plan: {reason}"
    sight, conclusion = _concluded(case, received if case.observed else findings, sent)
    budget, budget_name = case.budget
    return PhraseTrace(
        text=text,
        sight=sight,
        conclusion=conclusion,
        received=bool(received),
        stored=bool(stored),
        selected=any(finding.selected for finding in findings),
        sent=sent,
        reason=reason,
        score=findings[0].score if findings else None,
        budget=budget,
        budget_name=budget_name,
        tokens_sent=case.record.tokens_sent,
        observed=case.observed,
        places=len(findings),
        findings=findings[:_MOST_FINDINGS],
    )


def _concluded(case: Case, findings: list[Finding], sent: bool) -> tuple[Sight, str]:
    record = case.record
    if not sent:
        return "unseen", "The model did not see it"
    if record.state == "failed":
        status = f" with {record.status}" if (record.status or 0) >= 400 else ""
        return "unseen", f"The model did not see it: the request failed{status}"
    if record.state not in ("complete", "unsaved", "cut") and record.first_byte_ms is None:
        return "unanswered", "It was sent, but no answer came"
    elsewhere = [case.observed or each.selected for each in findings if not each.is_question]
    is_asked = len(elsewhere) < len(findings)
    if is_asked and not elsewhere:
        return "question", "Only the question has these words"
    if is_asked and not any(elsewhere):
        return "question", "The model saw these words only in the question"
    if any(elsewhere) and not all(elsewhere):
        places = f"{sum(elsewhere):,} of {len(elsewhere):,} places"
        besides = " besides the question" if is_asked else ""
        return "partly", f"The model saw it in {places}{besides}"
    return "seen", "The model saw it"


def _absence(request: _Request, text: str) -> str:
    reason = "neither the request nor a source held it"
    if longer := request.findings(Phrase(text, whole=False)):
        _, start, after = longer[0].excerpt
        reason += f", though {longer[0].where} has “{start}{after.partition(' ')[0]}”"
    return reason


class _Request:
    """All the text of a request, as it came and as it was sent."""

    def __init__(self, case: Case) -> None:
        self._case = case
        request = case.received_request
        self._unspoken = self._unspoken_sent = unspoken_in(request, case.received)
        if case.sent and case.sent is not case.received:
            self._unspoken_sent = unspoken_in(case.sent_request, case.sent)
        self._fields = [
            (label, "\n".join(part.text for part in readable_in(value)))
            for name, label in AHEAD_OF_MESSAGES.items()
            if isinstance(value := decoded(bytes(request.fields.get(name, b"0"))), list | dict)
        ]

    def sends(self, phrase: Phrase) -> bool:
        if not (sent := self._case.sent):
            return False
        texts = [*map(full_text, sent.messages), *(text for _, text in self._fields)]
        texts += [part.text for parts in self._unspoken_sent for part in parts]
        return any(map(phrase.is_in, texts))

    def findings(self, phrase: Phrase) -> list[Finding]:
        """The newest mention comes first, as the one that had the best chance."""
        findings: list[Finding] = []
        for index in reversed(range(len(self._case.received))):
            findings += _in_message(self._case, index, phrase)
            findings += self._in_unspoken(index, phrase)
        return [*findings, *self._in_fields(phrase)]

    def _in_unspoken(self, index: int, phrase: Phrase) -> Iterator[Finding]:
        """A plan keeps or drops such a part whole, and never quotes it."""
        verdict = self._case.verdicts[index]
        for part in self._unspoken[index]:
            if not (found := phrase.find(part.text)):
                continue
            fate, reason = "kept", f"kept: {verdict.reason}"
            if verdict.fate == "unsent":
                fate, reason = verdict.fate, verdict.reason
            elif verdict.fate not in ("kept", "shortened"):
                fate, reason = "dropped", f"dropped with its message: {verdict.reason}"
            elif not self._is_sent(part):
                fate, reason = "dropped", "taken out of a message that was kept"
            elif part.kind == "thinking":
                reason += "; a provider may still hide earlier thinking from the model"
            yield Finding(
                where=f"{_message_name(self._case, index)}, in {_WITHIN.get(part.kind, 'a part')}",
                message=index + 1,
                excerpt=_excerpt(found),
                fate=fate,
                selected=fate == "kept",
                reason=reason,
            )

    def _is_sent(self, part: Readable) -> bool:
        return any(part in parts for parts in self._unspoken_sent)

    def _in_fields(self, phrase: Phrase) -> Iterator[Finding]:
        sent = self._case.sent is not None
        for label, text in self._fields:
            if found := phrase.find(text):
                yield Finding(
                    where=f"the {label}",
                    excerpt=_excerpt(found),
                    fate="kept" if sent else "unsent",
                    selected=sent,
                    reason=f"kept: no mode changes the {label}"
                    if sent
                    else self._case.unsent_reason,
                )


def _message_name(case: Case, index: int) -> str:
    return f"message {index + 1} ({case.received[index].role})"


def _in_message(case: Case, index: int, phrase: Phrase) -> Iterator[Finding]:
    conversation = case.received
    if not (found := phrase.find(text := full_text(conversation[index]))):
        return
    verdict = case.verdicts[index]
    quote = next((q for q in verdict.quotes if phrase.is_in(text[q.start : q.stop])), None)
    if quote:
        found = phrase.find(text[quote.start :]) or found
    selected, reason = _settle(case, index, phrase, quoted=quote is not None)
    is_question = index == conversation.question and "u" in conversation.voices
    yield Finding(
        where=_message_name(case, index) + (", the question" if is_question else ""),
        message=index + 1,
        is_question=is_question,
        excerpt=_excerpt(found),
        fate=verdict.fate,
        selected=selected,
        reason=reason if selected else reason + "".join(map(_rivals, case.plan.inserts)),
        score=quote.score if quote else None,
    )


def _settle(case: Case, index: int, phrase: Phrase, quoted: bool) -> tuple[bool, str]:
    """Whether the phrase gets from this message into the prompt, and why."""
    verdict = case.verdicts[index]
    if verdict.fate == "kept":
        return True, f"kept: {verdict.reason}"
    if verdict.fate == "unsent":
        return False, verdict.reason
    if verdict.fate == "shortened":
        left = msgspec.structs.replace(case.received[index], parts=case.plan.parts(index))
        if phrase.is_in(full_text(left)):
            return True, f"in what is left of a shortened message: {verdict.reason}"
        told = f"in a part that was cut from a shortened message: {verdict.reason}"
    else:
        told = f"dropped: {verdict.reason}"
    for insert in case.plan.inserts:
        quotes_it = quoted and any(quote.message == index for quote in insert.quotes)
        # What quotes other messages may hold the same words, but not from this one.
        stands_in = not insert.quotes and insert.start <= index < insert.stop
        if quotes_it or (stands_in and _holds(insert, phrase)):
            return True, f"brought back in the {insert.section}: {insert.reason}"
    return False, told + _left_out(verdict)


def _left_out(verdict: Verdict) -> str:
    if verdict.fate == "summarised" and verdict.carrier:
        return f"; the {verdict.carrier.section} that stands in for it does not mention it"
    return "; another part of this message was quoted" if verdict.fate == "recalled" else ""


def _rivals(insert: Decision) -> str:
    """What took the room instead."""
    if not (scores := [quote.score for quote in insert.quotes]):
        return ""
    return (
        f"; not chosen for the {insert.section}, whose {insert.tokens:,} tokens went to "
        f"{len(scores)} passage{'' if len(scores) == 1 else 's'} scoring {min(scores):.2f} or more"
    )


def _in_materials(case: Case, phrase: Phrase) -> Iterator[Finding]:
    from_sources = [insert for insert in case.plan.inserts if not insert.quotes]
    carrier = next((insert for insert in from_sources if _holds(insert, phrase)), None)
    for material in case.prompt.materials:
        if not (found := phrase.find(material.text)):
            continue
        if case.sent is None:
            reason = case.unsent_reason
        elif carrier:
            reason = f"added in the {carrier.section}: {carrier.reason}"
        else:
            rivals = [d.reason for d in case.prompt.plan if d.action == "drop" and d.section]
            reason = "; ".join([f"offered by {material.source}, but not selected", *rivals])
        yield Finding(
            where=f"{material.source}: {material.name}",
            excerpt=_excerpt(found),
            fate="added" if carrier else "dropped",
            selected=carrier is not None,
            reason=reason,
        )


def _in_added_text(case: Case, phrase: Phrase) -> Iterator[Finding]:
    for decision in [*case.plan.inserts, *case.plan.replaced.values()]:
        is_question = decision.action == "replace" and decision.start == case.received.question
        if not is_question and (found := phrase.find("\n".join(decision.parts))):
            where = decision.section or f"shortened message {decision.start + 1}"
            yield Finding(
                where=f"the {where}",
                excerpt=_excerpt(found),
                fate="added",
                selected=True,
                reason=f"written by the proxy in the {where}: {decision.reason}",
            )


def _holds(insert: Decision, phrase: Phrase) -> bool:
    return phrase.is_in(insert.parts[0])


def _excerpt(found: Place) -> tuple[str, str, str]:
    text, start, stop = found
    before, after = text[max(start - _AROUND, 0) : start], text[stop : stop + _AROUND]
    if start > _AROUND:
        before = re.sub(r"^[A-Za-z]{0,15} ?", "…", before)
    if stop + _AROUND < len(text):
        after = re.sub(r" ?[A-Za-z]{0,15}\Z", "…", after, count=1)
    before, match, after = (re.sub(r"\s+", " ", x) for x in (before, text[start:stop], after))
    return before, match, after
