"""Finding the newest version of some code or a draft that the conversation went on to revise."""

import re
from collections.abc import Sequence

import numpy as np

from proxy.core.conversation import Conversation, Message
from proxy.retrieval.arrays import opens_run
from proxy.retrieval.index import Index
from proxy.retrieval.numbering import FIRST_TERM, terms_of
from proxy.retrieval.terms import words

_SMALLEST = 60
"""In tokens. Less is a remark, and not a piece of work."""
_PROBES, _SAMPLES, _FEWEST_PHRASES = 30, 8, 8
_KEPT = 0.4
"""A revision still has this share of the last version's phrases."""
_CODE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.M | re.S)
_PHRASE = re.compile(r"\b[^\W\d]{3,}\W{1,9}\w+\W{1,9}\w+|[\u3040-\u9fff]{5}")


def versions_from(conversation: Conversation, index: Index, first: int) -> list[int]:
    """This message, if it holds a piece of work, and each revision of that before the question.

    `index` is that of the first messages after the system prompt.
    """
    if conversation[first].tokens < _SMALLEST:
        return []
    found = [first]
    while (newer := _revision(conversation, index, found[-1])) is not None:
        found.append(newer)
    return found


def has_code(message: Message) -> bool:
    return "```" in message.text and _CODE.search(message.text) is not None


def _revision(conversation: Conversation, index: Index, old: int) -> int | None:
    """The next message that repeats much of this one."""
    said = conversation[old].own_words
    work = ("\n".join(_CODE.findall(said)) if "```" in said else "") or said
    samples, probes = _samples(work), list[str]()
    lead = conversation.lead
    likely = [lead + source for source in _sharing_words(index, samples, old + 1 - lead)]
    unindexed = range(max(lead + len(index.digests), old + 1), conversation.question)
    for at in (*likely, *unindexed):
        if conversation.voices[at] not in "au":
            continue
        text = conversation[at].text
        # A message that only quotes a part is no new version.
        if len(text) < len(work) / 2 or not any(map(text.__contains__, samples)):
            continue
        if not (probes := probes or _probes(work)):
            return None
        if sum(probe in text for probe in probes) >= _KEPT * len(probes):
            return at
    return None


def _samples(work: str) -> list[str]:
    """A few phrases from all through the work. A revision is nearly sure to have one of them."""
    step = len(work) // _SAMPLES + 1
    found = [_PHRASE.search(work, at, at + 2 * step) for at in range(0, len(work), step)]
    return [phrase[0] for phrase in found if phrase]


def _probes(work: str) -> list[str]:
    """Enough phrases to tell by, if it has that many."""
    phrases = list(dict.fromkeys(_PHRASE.findall(work)))
    return phrases[:: len(phrases) // _PROBES + 1] if len(phrases) >= _FEWEST_PHRASES else []


def _sharing_words(index: Index, phrases: Sequence[str], first: int) -> list[int]:
    """The index's sources from `first` on that have half of the words of these phrases."""
    terms = [
        term for term in set(terms_of(words(" ".join(phrases))).tolist()) if term >= FIRST_TERM
    ]
    which, passages = index.postings.occurrences(np.array(terms, np.int64))
    sources = index.traits["source"][passages]
    shared = np.bincount(sources[opens_run(which * len(index.digests) + sources)])
    enough = (shared[first:] >= max(len(terms), 1) / 2).nonzero()[0]
    return [first + at for at in enough.tolist()]
