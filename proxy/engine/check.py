"""The final check that every mode shares: the prompt fits and is valid, or it is not sent."""

from itertools import pairwise

from msgspec.structs import replace

from proxy.core.errors import BrokenPlan, CannotFit
from proxy.core.model import Model
from proxy.core.plan import CARRIED, Plan
from proxy.engine.cuts.cutting import carry, cut_at
from proxy.engine.cuts.points import earliest_that_fits, openings
from proxy.engine.limits import Limits
from proxy.engine.pictures import fit_pictures
from proxy.engine.results import shorten_message, shorten_results
from proxy.engine.room import ceiling_for, fixed_tokens

_TINY = 256


def final_check(plan: Plan, limits: Limits, model: Model) -> Plan:
    """Give up the least that makes the plan fit, then verify it.

    Protected content is measured against the hard limit only: a default cap never refuses a
    request, and never shortens a fresh tool result.
    """
    if plan.tokens > limits.target or plan.changes_anything:
        plan = _fit_history(plan, limits)
        if limits.hard is not None and plan.tokens > limits.hard:
            plan = _fit_protected(plan, limits, limits.hard)
        plan = _with_warnings(plan, limits)
        _verify(plan)
    return _fit_output(fit_pictures(plan, model), limits)


def _fit_history(plan: Plan, limits: Limits) -> Plan:
    """Steps normally see to this. What they left over the target goes oldest first."""
    ceiling = ceiling_for(plan, limits)
    if len(plan.kept) < len(plan.conversation) and plan.start > plan.carried_to:
        plan = carry(plan, limits, min(plan.start, len(plan.conversation) - 1))
    if plan.tokens <= ceiling or plan.irreducible:
        return plan

    def cut(start: int) -> Plan:
        reason = f"the oldest messages go, to fit {limits.target_name} ({limits.target})"
        return cut_at(plan, start, limits, reason)

    first = plan.start
    starts = [start for start in openings(plan.conversation) if start >= first]
    chosen = earliest_that_fits(starts, lambda start: cut(start).tokens <= ceiling)
    return cut(chosen[0]) if chosen else plan


def _fit_protected(plan: Plan, limits: Limits, limit: int) -> Plan:
    conversation, why = plan.conversation, f"to fit {limits.hard_name}"
    newest = range(conversation.step, len(conversation))
    # Quoted context gives way, newest insert first, unless shortening a result is enough.
    optional = [insert for insert in plan.inserts if insert.place != "system"]
    optional.sort(key=lambda insert: insert.section not in CARRIED)
    while True:
        fitted = shorten_results(plan, newest, plan.tokens - limit, why)
        if fitted.tokens <= limit:
            is_shorter = fitted.tokens < plan.tokens
            return fitted.warn(f"a tool result was shortened {why}") if is_shorter else fitted
        if not optional:
            break
        insert, reason = optional.pop(), f"no room is left within {limits.hard_name} ({limit})"
        plan = plan.withdraw(insert, reason).warn(f"the {insert.section} was left out: {reason}")

    fitted = _without_pinned(fitted, limit, why)
    if fitted.tokens > limit and limits.fills and "a" not in conversation.voices:
        at = max(range(len(conversation)), key=fitted.size)
        room = fitted.size(at) - conversation[at].overhead - (fitted.tokens - limit)
        fitted = shorten_message(fitted, at, max(room, 0), why)
        fitted = fitted.warn(f"the transcript that is to be summarised was shortened {why}")
    if fitted.tokens > limit:
        raise CannotFit(_refusal(fitted, limit, limits.hard_name), param="messages")
    return fitted


def _without_pinned(plan: Plan, limit: int, why: str) -> Plan:
    """Last of all go the messages that a cut passed over."""
    conversation = plan.conversation
    before = plan.drop(conversation.lead, conversation.question, f"no room is left, {why}")
    if before.tokens > limit or any(
        giver < conversation.question for giver, _ in conversation.links
    ):
        return plan
    return before.warn(f"rules or files that the client sent were left out {why}")


def _with_warnings(plan: Plan, limits: Limits) -> Plan:
    plan = replace(plan, warnings=(*plan.losses, *plan.warnings))
    if plan.tokens > limits.target:
        plan = plan.warn(
            f"{plan.tokens} tokens sent, over {limits.target_name} ({limits.target}), "
            "because protected content is never cut"
        )
    if len(plan.kept) < len(plan.conversation) and plan.cuts:
        if limits.assumed:
            advice = "set this model's window in the config"
            plan = plan.warn(f"history was cut to {limits.target_name}; {advice}")
        if limits.fills:
            plan = plan.warn(f"the history that is to be summarised is over {limits.target_name}")
    return plan


def _fit_output(plan: Plan, limits: Limits) -> Plan:
    """Lower the request's output limit to what the upstream takes, and the prompt leaves."""
    if (asked := limits.asked_output) is None:
        return plan
    left = min(asked, limits.most_output or asked)
    if limits.shared is not None:
        left = min(left, max(limits.shared - plan.tokens, 1))
    if left == asked:
        return plan
    return plan.lower_output(left, f"the output limit was lowered from {asked} to {left} to fit")


def _refusal(plan: Plan, limit: int, limit_name: str) -> str:
    conversation = plan.conversation
    question = plan.size(conversation.question) if "u" in conversation.voices else 0
    fixed = fixed_tokens(plan)
    if question > limit // 2 and limit >= _TINY:
        advice = "If that message holds a document, the `deep` mode can shorten it."
    else:
        advice = "Raise the limit or shorten these."
    return (
        f"The content that is never cut takes {plan.tokens} tokens, but the limit is {limit} "
        f"({limit_name}): {fixed} for the system prompt and tools, "
        f"{plan.tokens - fixed - question} for any task and its newest tool call, "
        f"and {question} for the newest user message. {advice}"
    )


def _verify(plan: Plan) -> None:
    """Steps come from plugins too, so their work is checked before a provider sees it."""
    conversation, kept = plan.conversation, plan.kept
    roles, voices = conversation.roles, conversation.voices
    if not all(map(plan.keeps, conversation.protected)):
        raise BrokenPlan("A step of this mode dropped a protected message.")
    if any(plan.keeps(user) and not plan.keeps(giver) for giver, user in conversation.links):
        raise BrokenPlan("A step of this mode parted a message from one that it refers to.")
    for before, after in pairwise((conversation.lead - 1, *kept[conversation.lead :])):
        if after == before + 1:
            continue
        if roles[after] == "t" or roles[before : before + 2] in ("at", "tt"):
            raise BrokenPlan("A step of this mode parted a tool call from its result.")
        if before < conversation.lead and roles[after] != "u":
            raise BrokenPlan("A step of this mode left a history that no user message opens.")
        pair = voices[before] + voices[after]
        if before >= conversation.lead and pair in ("uu", "aa") and pair not in voices:
            raise BrokenPlan("A step of this mode left two messages of one role in a row.")
