"""Old pictures give way to labels, where a provider takes only so many, or so many bytes."""

import math

from proxy.core.model import Model
from proxy.core.plan import Plan

BYTES_PER_TOKEN = 5
"""About what text takes in a request's JSON."""
# Pictures go in batches of this share of the limit, so that the prefix seldom moves.
_BATCH = 0.4


def fit_pictures(plan: Plan, model: Model) -> Plan:
    """Hide the oldest pictures until the rest are within the model's limits."""
    if model.max_images is None and model.max_bytes is None:
        return plan
    conversation, outlines = plan.conversation, plan.conversation.outlines
    shown = {at: outlines[at].pictures for at in plan.kept if outlines[at].pictures.number}
    text = (plan.tokens - sum(each.tokens for each in shown.values())) * BYTES_PER_TOKEN
    number = _surplus(sum(each.number for each in shown.values()), model.max_images)
    size = _surplus(sum(each.size for each in shown.values()) + text, model.max_bytes)

    # The newest always stays, and those that came with the task go last.
    hidden = 0
    for at in sorted(list(shown)[:-1], key=lambda at: at == conversation.question):
        if number <= 0 and size <= 0:
            break
        plan = plan.hide_pictures(at, "its pictures give way to labels, to fit the model's limits")
        number, size = number - shown[at].number, size - shown[at].size
        hidden += shown[at].number
    return plan.warn(f"old pictures that are sent only as labels: {hidden}") if hidden else plan


def _surplus(amount: int, limit: int | None) -> int:
    """How much has to go, rounded up to whole batches."""
    if limit is None or amount <= limit:
        return 0
    batch = max(int(limit * _BATCH), 1)
    return math.ceil((amount - limit) / batch) * batch
