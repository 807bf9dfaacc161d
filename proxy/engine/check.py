"""The final check that every mode shares: the prompt fits and is valid, or it is not sent."""

from bisect import bisect_left
from itertools import pairwise

from proxy.core.errors import BrokenPlan, CannotFit
from proxy.core.plan import Plan
from proxy.engine.cuts import cut_at, openings
from proxy.engine.instructions import carry_instructions
from proxy.engine.results import shorten_results
from proxy.engine.scene import Limits

_TINY = 256


def final_check(plan: Plan, limits: Limits) -> Plan:
    """Give up the least that makes the plan fit, then verify it.

    Protected content is measured against the hard limit only: a default cap never refuses a
    request, and never shortens a fresh tool result.
    """
    if plan.tokens <= limits.target and not plan.changes_anything:
        return plan
    plan = _fit_history(plan, limits)
    if limits.hard is not None and plan.tokens > limits.hard:
        plan = _fit_protected(plan, limits.hard, limits.hard_name)
    if plan.tokens > limits.target:
        plan = plan.warn(
            f"{plan.tokens} tokens sent, over {limits.target_name} ({limits.target}), "
            "because protected content is never cut"
        )
    if limits.assumed and len(plan.kept) < len(plan.conversation) and plan.cuts:
        plan = plan.warn(
            f"history was cut to {limits.target_name}; set this model's window in the config"
        )
    _verify(plan)
    return plan


def _fit_history(plan: Plan, limits: Limits) -> Plan:
    """Steps normally see to this. What they left over the target goes oldest first."""
    ceiling = ceiling_for(plan, limits)
    finished = carry_instructions(plan, limits.target)
    if finished.tokens <= ceiling or plan.irreducible:
        return finished

    def cut(start: int) -> Plan:
        reason = f"the oldest messages go, to fit {limits.target_name} ({limits.target})"
        return carry_instructions(cut_at(plan, start, reason), limits.target)

    kept = set(plan.kept)
    starts = [start for start in openings(plan.conversation) if start in kept]
    if not starts:
        return finished
    earliest = bisect_left(starts, True, key=lambda start: cut(start).tokens <= ceiling)
    return cut(starts[min(earliest, len(starts) - 1)])


def ceiling_for(plan: Plan, limits: Limits) -> int:
    """The target, raised where the system prompt and tools alone have used up a soft cap.

    Otherwise such a bot would never see the question that a user's "yes" answers.
    """
    fixed = fixed_tokens(plan)
    if fixed < limits.target:
        return limits.target
    raised = fixed + limits.target // 4
    return raised if limits.hard is None else min(raised, limits.hard)


def fixed_tokens(plan: Plan) -> int:
    """The size of the tools and the system prompt, with what has been added to it."""
    conversation = plan.conversation
    added = sum(insert.tokens for insert in plan.inserts if insert.place == "system")
    return conversation.extra + conversation.offsets[conversation.lead] + added


def _fit_protected(plan: Plan, limit: int, limit_name: str) -> Plan:
    conversation = plan.conversation
    newest = range(min(conversation.step, conversation.unread), len(conversation))
    # Quoted context gives way, newest insert first, unless shortening a result is enough.
    optional = [
        insert for insert in plan.inserts if insert.place != "system" and insert.section != "task"
    ]
    while True:
        fitted = shorten_results(plan, newest, plan.tokens - limit, f"to fit {limit_name}")
        if fitted.tokens <= limit:
            is_shorter = fitted.tokens < plan.tokens
            return (
                fitted.warn(f"a tool result was shortened to fit {limit_name}")
                if is_shorter
                else fitted
            )
        if not optional:
            raise CannotFit(_refusal(fitted, limit, limit_name), param="messages")
        insert, reason = optional.pop(), f"no room is left within {limit_name} ({limit})"
        plan = plan.withdraw(insert, reason).warn(f"the {insert.section} was left out: {reason}")


def _refusal(plan: Plan, limit: int, limit_name: str) -> str:
    conversation = plan.conversation
    question = plan.size(conversation.question) if "u" in conversation.roles else 0
    fixed = fixed_tokens(plan)
    if limit < _TINY and not limit_name.startswith("X-"):
        advice = "Lower the request's limit on output, such as `max_tokens`."
    elif question > limit // 2:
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
    conversation, roles, kept = plan.conversation, plan.conversation.roles, plan.kept
    if not set(conversation.protected).issubset(kept):
        raise BrokenPlan("A step of this mode dropped a protected message.")
    for before, after in pairwise((conversation.lead - 1, *kept[conversation.lead :])):
        if after == before + 1:
            continue
        if roles[after] == "t" or roles[before : before + 2] in ("at", "tt"):
            raise BrokenPlan("A step of this mode parted a tool call from its result.")
        if before < conversation.lead and roles[after] != "u":
            raise BrokenPlan("A step of this mode left a history that no user message opens.")
        if before >= conversation.lead and roles[before] == roles[after]:
            raise BrokenPlan("A step of this mode left two messages of one role in a row.")
