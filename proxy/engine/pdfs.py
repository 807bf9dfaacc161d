"""PDFs give way to their text, where a prompt has no room for their pages."""

from proxy.core.errors import CannotFit
from proxy.core.plan import Plan
from proxy.engine.limits import Limits
from proxy.engine.room import fixed_tokens


def fit_pdfs(plan: Plan, limits: Limits, mark: int, question_room: int) -> Plan:
    """Once the prompt is over `mark`, earlier PDFs become text, which can be cut and recalled.

    The model has yet to see those of the question and of a fresh tool result, so they stay for as
    long as there is room for them.
    """
    conversation, question = plan.conversation, plan.conversation.question
    if plan.tokens <= mark and plan.size(question) <= question_room:
        return plan
    held = {at: pdfs for at in plan.kept if (pdfs := conversation.outlines[at].pdfs)}
    if not held:
        return plan
    if plan.size(question) <= question_room:
        held.pop(question, None)
    fresh = conversation.size(conversation.step, len(conversation))
    needed = fixed_tokens(plan) + min(plan.size(question), question_room) + fresh
    if needed <= (limits.hard or limits.target):
        held = {at: pdfs for at, pdfs in held.items() if at < conversation.step}

    readable = [at for at, pdfs in held.items() if pdfs.as_text and at not in plan.replaced]
    if readable:
        size = sum(map(plan.size, readable))
        plan = plan.open_pdfs(readable, "its PDF is read as text, as the pages do not fit")
        plan = plan.warn(f"{size} tokens of PDF pages do not fit, so only their text is used")
    for problem in (problem for pdfs in held.values() for problem in pdfs.problems):
        plan = plan.warn(f"text is missing from {problem}")
    if question in held and held[question].problems:
        _check_room(plan, limits, held[question].problems)
    return plan


def _check_room(plan: Plan, limits: Limits, problems: tuple[str, ...]) -> None:
    """The final check would refuse this too, but could not say why the PDF stayed whole."""
    size = plan.conversation[plan.conversation.question].overhead
    if limits.hard is not None and size > limits.hard:
        raise CannotFit(
            f"The newest message's files take {size} tokens, but the limit is {limits.hard} "
            f"({limits.hard_name}). No text can be sent in place of {', '.join(problems)}. "
            "Send fewer pages, or raise the limit.",
            param="messages",
        )
