"""Fitting a ranking to the prompt: leaving out what is there, and keeping whole things whole."""

import numpy as np

from proxy.core.plan import Plan
from proxy.engine.recall.versions import has_code, versions_from
from proxy.retrieval.index import Index
from proxy.retrieval.numbering import Numbers

_REPEATED, _LEADING = 3, 2
_BESIDE_IT = 300


def not_in_prompt(plan: Plan, index: Index, order: Numbers) -> Numbers:
    """Leave out the messages that stand in the prompt, and earlier copies of them."""
    messages = plan.conversation.outlines
    present = {messages[at].digest for at in plan.kept if at not in plan.replaced}
    if present.isdisjoint(index.digests):
        return order
    absent = np.array([digest not in present for digest in index.digests])
    return order.compress(absent[index.traits["source"][order]])


def without_quoted(
    plan: Plan, index: Index, order: Numbers, worth: int | None
) -> tuple[Numbers, int | None]:
    """Leave out what an earlier step quoted, and count it towards what the recall is worth.

    The very best passages come again, as a model reads more surely what is beside the question.
    """
    if not plan.quoted:
        return order, worth
    is_quoted = np.zeros(len(plan.conversation), bool)
    is_quoted[list(plan.quoted)] = True
    again = is_quoted[plan.conversation.lead + index.traits["source"][order]]
    again[:_REPEATED] = False
    if worth is not None:
        sizes = index.traits["tokens"][order]
        worth -= int(sizes[again & (sizes.cumsum() <= worth)].sum())
    return order[~again], worth


def whole_things_first(
    plan: Plan, index: Index, order: Numbers, worth: int | None, room: int
) -> tuple[Numbers, int | None]:
    """If the best passages are of code or a draft, put its newest version first, and whole."""
    conversation, lead = plan.conversation, plan.conversation.lead
    sources, sizes = index.traits["source"], index.traits["tokens"]
    for best in dict.fromkeys((sources[order[:_LEADING]] + lead).tolist()):
        # A request is answered by the piece of work.
        first = best + 1 if conversation.voices[best : best + 2] == "ua" else best
        versions = versions_from(conversation, index, first)
        if not versions or (len(versions) == 1 and not has_code(conversation[first])):
            continue
        newest = np.flatnonzero(sources == versions[-1] - lead)
        if plan.is_whole(versions[-1]):
            newest = newest[:0]
        elif not 0 < (size := int(sizes[newest].sum() * 1.1)) <= room:
            continue
        elif worth is not None:
            worth = max(worth, size + _BESIDE_IT)
        # Older versions would only mislead.
        rest = order[~np.isin(sources[order] + lead, versions)]
        return np.concatenate([newest, rest]), worth
    return order, worth
