"""How much of its room a recall deserves."""

import numpy as np

from proxy.core.plan import Plan
from proxy.retrieval.index import Index
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.query import Query
from proxy.retrieval.ranking import Ranking

_AMPLE = 3000
"""Past this, more tokens buy little, so they go only to likely passages, out of what is saved."""
_TOKENS_BY_STRENGTH = (0, 0.02, 0.2, 0.5, 0.8), (0, 300, 400, _AMPLE, 2 * _AMPLE)
_LONGEST_ODDS = 7
_SURE = 0.5
"""Below this strength, what the question needs may well be said in other words."""
_CLEAR = 0.9
"""From this strength up, one place surely holds the answer."""
_BRIEF_QUESTION = 8
"""In words that carry meaning."""


def doubt_about(plan: Plan, index: Index, query: Query, ranking: Ranking, stop: int) -> str:
    """Why the ranking cannot be trusted to say how much is needed, if it cannot."""
    if query.about_whole:
        return ""
    if index.is_foreign_to(query.language):
        return "the question is in another language"
    if query.about_reply or (query.about_past and ranking.strength < _CLEAR):
        doubt = "the question is about what was said, which may be in several places"
    elif ranking.strength < _SURE and query.size <= _BRIEF_QUESTION:
        doubt = "the match is weak"
    else:
        return ""  # a long message brings its own context
    # A follow-up has its context in the turns that stay.
    recent = plan.conversation.messages[stop : plan.conversation.question]
    return "" if query.is_covered_by(message.text for message in recent[-2:]) else doubt


def worth_of(query: Query, ranking: Ranking, sizes: Numbers, replaced: int) -> int | None:
    """How many tokens the recall deserves, or None for all the room there is.

    Recall is never cached, so each token costs what ten of the history it replaces would have.
    """
    if query.about_whole:
        return None
    by_strength = int(np.interp(ranking.strength, *_TOKENS_BY_STRENGTH))
    if by_strength <= _AMPLE:
        return by_strength
    likely = int(sizes[ranking.scores > ranking.scores.max() - _LONGEST_ODDS].sum() * 1.1)
    if query.sections:
        return max(_AMPLE, likely)
    return max(_AMPLE, min(likely * (by_strength - _AMPLE) // _AMPLE, replaced // 20))
