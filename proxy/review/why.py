"""Tracing a phrase from where it was said or stored to the prompt."""

import re
from collections.abc import Iterator

import msgspec

from proxy.archive.search import Needle
from proxy.core.errors import BadRequest
from proxy.core.plan import Decision
from proxy.core.transcript import full_text
from proxy.review.case import Case, Verdict

_LONGEST_PHRASE = 1000
_MOST_FINDINGS = 20
_AROUND = 60


class Finding(msgspec.Struct, kw_only=True):
    """One place that holds the phrase, and the decision that settled its way from there."""

    where: str
    message: int | None = None
    """The position in the request, from 1."""
    excerpt: tuple[str, str, str]
    """The text before the phrase, the phrase, and the text after it."""
    fate: str
    selected: bool
    reason: str
    score: float | None = None


class PhraseTrace(msgspec.Struct, kw_only=True):
    text: str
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
    """The first few places, starting with the one that settled it."""


def trace(case: Case, text: str) -> PhraseTrace:
    """Letter case and spacing are ignored."""
    if not text.strip() or len(text) > _LONGEST_PHRASE:
        raise BadRequest(f"Give a phrase of 1 to {_LONGEST_PHRASE} characters to look for.")
    phrase = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
    in_tools = list(_in_tools(case, text))
    # The newest mention comes first, as the one that had the best chance.
    received = [*reversed(list(_in_messages(case, phrase))), *in_tools]
    stored = list(_in_materials(case, phrase))
    findings = [*received, *stored]
    if not any(finding.selected for finding in findings):
        findings += _in_added_text(case, phrase)
    findings.sort(key=lambda finding: not finding.selected)

    selected = any(finding.selected for finding in findings)
    prompt = case.sent.messages if case.sent else ()
    sent = any(phrase.search(full_text(message)) for message in prompt)
    sent = sent or any(finding.selected for finding in in_tools)
    reason = findings[0].reason if findings else "neither the request nor a source held it"
    if case.observed:
        reason = f"the request was sent untouched; in the observed plan: {reason}"
    budget, budget_name = case.budget
    return PhraseTrace(
        text=text,
        received=bool(received),
        stored=bool(stored),
        selected=selected,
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


def _in_messages(case: Case, phrase: re.Pattern[str]) -> Iterator[Finding]:
    rivals = "".join(map(_rivals, case.plan.inserts))
    for index, message in enumerate(case.received.messages):
        if not (found := phrase.search(text := full_text(message))):
            continue
        verdict, score = case.verdicts[index], None
        if quote := next((q for q in verdict.quotes if phrase.search(text, q.start, q.stop)), None):
            found, score = phrase.search(text, quote.start) or found, quote.score
        selected, reason = _settle(case, index, phrase, quoted=quote is not None)
        yield Finding(
            where=f"message {index + 1} ({message.role})",
            message=index + 1,
            excerpt=_excerpt(found),
            fate=verdict.fate,
            selected=selected,
            reason=reason if selected else reason + rivals,
            score=score,
        )


def _settle(case: Case, index: int, phrase: re.Pattern[str], quoted: bool) -> tuple[bool, str]:
    """Whether the phrase gets from this message into the prompt, and why."""
    verdict = case.verdicts[index]
    if verdict.fate == "kept":
        return True, f"kept: {verdict.reason}"
    if verdict.fate == "unsent":
        return False, verdict.reason
    if verdict.fate == "shortened":
        left = msgspec.structs.replace(case.received[index], parts=case.plan.parts(index))
        if phrase.search(full_text(left)):
            return True, f"in what is left of a shortened message: {verdict.reason}"
        told = f"in a part that was cut from a shortened message: {verdict.reason}"
    else:
        told = f"dropped: {verdict.reason}"
    for insert in case.plan.inserts:
        quotes_it = quoted and any(quote.message == index for quote in insert.quotes)
        if quotes_it or (insert.start <= index < insert.stop and _holds(insert, phrase)):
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


def _in_tools(case: Case, text: str) -> Iterator[Finding]:
    if Needle(text).is_in(case.tools):
        sent = case.sent is not None
        yield Finding(
            where="the tool definitions",
            excerpt=("", text, ""),
            fate="kept" if sent else "unsent",
            selected=sent,
            reason="kept: tools are never changed" if sent else case.unsent_reason,
        )


def _in_materials(case: Case, phrase: re.Pattern[str]) -> Iterator[Finding]:
    carrier = next((insert for insert in case.plan.inserts if _holds(insert, phrase)), None)
    for material in case.prompt.materials:
        if not (found := phrase.search(material.text)):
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


def _in_added_text(case: Case, phrase: re.Pattern[str]) -> Iterator[Finding]:
    for decision in [*case.plan.inserts, *case.plan.replaced.values()]:
        if found := phrase.search("\n".join(decision.parts)):
            where = decision.section or f"shortened message {decision.start + 1}"
            yield Finding(
                where=f"the {where}",
                excerpt=_excerpt(found),
                fate="added",
                selected=True,
                reason=f"written by the proxy in the {where}: {decision.reason}",
            )


def _holds(insert: Decision, phrase: re.Pattern[str]) -> bool:
    return phrase.search(insert.parts[0]) is not None


def _excerpt(found: re.Match[str]) -> tuple[str, str, str]:
    text, start, stop = found.string, found.start(), found.end()
    before, after = text[max(start - _AROUND, 0) : start], text[stop : stop + _AROUND]
    if start > _AROUND:
        before = re.sub(r"^[A-Za-z]{0,15} ?", "…", before)
    if stop + _AROUND < len(text):
        after = re.sub(r" ?[A-Za-z]{0,15}\Z", "…", after, count=1)
    before, match, after = (re.sub(r"\s+", " ", part) for part in (before, found[0], after))
    return before, match, after
