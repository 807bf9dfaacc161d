"""The differences between a request and its prompt."""

import msgspec

from proxy.core.plan import Decision, Plan
from proxy.review.case import Case, Verdict


class Change(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Messages that share a fate, or text that the plan added. Positions count from 1."""

    fate: str
    reason: str
    first: int
    last: int
    """For added text, both are the message that follows it."""
    tokens: int
    section: str = ""
    text: str = ""
    """What was added, or what is left of a shortened message."""


def changes(case: Case) -> list[Change]:
    """The request from top to bottom, with added text where it went."""
    found = []
    for insert in case.plan.inserts:
        host = host_of(case.plan, insert) + 1
        found.append(
            Change(
                fate="added",
                reason=insert.reason,
                first=host,
                last=host,
                tokens=insert.tokens,
                section=insert.section,
                text=insert.parts[0],
            )
        )
    for start, stop, verdict in case.runs():
        found.append(
            Change(
                fate=verdict.fate,
                reason=_reason(verdict),
                first=start + 1,
                last=stop,
                tokens=case.received.size(start, stop),
                text="\n".join(case.plan.parts(start)) if verdict.fate == "shortened" else "",
            )
        )
    return sorted(found, key=lambda change: change.first)


def _reason(verdict: Verdict) -> str:
    if verdict.fate not in ("recalled", "summarised") or not verdict.carrier:
        return verdict.reason
    carried = "quoted in" if verdict.fate == "recalled" else "covered by"
    return f"{carried} the {verdict.carrier.section}: {verdict.carrier.reason}"


def host_of(plan: Plan, insert: Decision) -> int:
    """The message that an insert stands before."""
    place = insert.place or "opening"
    return plan.host(place) + 1 if place in ("system", "task") else plan.host(place)
