"""A conversation as it is remembered: what the person said in each turn, and the final answer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from proxy.core.body import digest
from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.retrieval.dates import stamps
from proxy.sources.memory.confidential import masked, secrets_in
from proxy.sources.memory.envelopes import unwrapped
from proxy.sources.memory.retractions import Retraction, clauses, values_in, without
from proxy.text.importance import is_filler

MOST_TURNS = 1000
_EDGE = 4000
"""Of a longer text, this many characters are held from each end."""
# A model, or a client that is itself a proxy, may repeat what was added to a prompt.
_TAG = "(?:memory|profile|past|earlier|said|reference)"
_INJECTED = re.compile(rf"<{_TAG}>\s+[A-Z][a-z]+ (?:.*</{_TAG}>|.*)", re.DOTALL)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Turn(NamedTuple):
    identity: str
    """A digest of both texts as they came. Resent history is known by it."""
    question: str
    """A digest of what the person said."""
    follows: str
    """The identity of the turn before, if any."""
    day: str
    """The date that the conversation itself gave last, if any."""
    said: str
    answer: str

    @property
    def size(self) -> int:
        return size_of(self.said) + size_of(self.answer)

    def without_secrets(self) -> Turn:
        answer = masked(self.answer, secrets_in(self.said))
        return self._replace(said=masked(self.said), answer=answer)

    def covered_by(self, retraction: Retraction) -> list[str]:
        return retraction.covered(self.said, "user") + retraction.covered(self.answer, "model")

    def after(self, retraction: Retraction, values: Iterable[str]) -> Turn:
        """Without what was taken back. The reply to that goes too, as it tends to repeat it."""
        erased = retraction.covered(self.said, "user") + _having(self.said, values)
        if erased:
            return self._replace(said=without(self.said, erased), answer="")
        erased = retraction.covered(self.answer, "model") + _having(self.answer, values)
        return self._replace(answer=without(self.answer, erased)) if erased else self


class _Text(NamedTuple):
    words: str
    digest: str
    day: str


_texts: Memo[bytes, _Text] = Memo(16_000_000, lambda text: 200 + len(text.words))


def size_of(text: str) -> int:
    """About its tokens, whatever the model."""
    return (len(text.encode()) + 3) // 4


def turns_of(conversation: Conversation, answer: str = "") -> list[Turn]:
    """Its turns but for bare greetings. The last is the one under way, and gets this answer."""
    voices = conversation.voices
    starts = [start for start in conversation.turns if start >= conversation.head][-MOST_TURNS:]
    turns, day = list[Turn](), ""
    for start, stop in pairwise([*starts, len(conversation)]):
        spoken = [_text_of(conversation, at) for at in range(start, stop) if voices[at] in "uw"]
        last = voices.rfind("a", start, stop)
        if stop == len(conversation) or last < 0:
            reply = _read(answer if stop == len(conversation) else "")
        else:
            reply = _text_of(conversation, last)
        day = spoken[0].day or day
        said = "\n".join(text.words for text in spoken)
        # After the first turn, a "yes" may be what settles something.
        if said and (turns or not is_filler(said)):
            question = _digest(*(text.digest for text in spoken))
            follows = turns[-1].identity if turns else ""
            identity = _digest(question, reply.digest)
            turns.append(Turn(identity, question, follows, day, said, reply.words))
        elif stop == len(conversation):
            return []
        day = reply.day or day
    return turns


def taken_back(turns: Sequence[Turn], retraction: Retraction, values: set[str]) -> Iterator[Turn]:
    """Each turn without what the retraction covers, or any number that was told with it."""
    told = values_in([clause for turn in turns for clause in turn.covered_by(retraction)])
    return (turn.after(retraction, values | told) for turn in turns)


def _having(text: str, values: Iterable[str]) -> list[str]:
    present = [value for value in values if value in text]
    return [c for c in clauses(text) if any(v in c for v in present)] if present else []


def _text_of(conversation: Conversation, at: int) -> _Text:
    return _texts.fetch(conversation.digests[at], lambda: _read(conversation[at].own_words))


def _read(text: str) -> _Text:
    day = next((stamp.date.text for stamp in stamps(text[:100])), "")
    whole = _UNSTORABLE.sub("\ufffd", unwrapped(_INJECTED.sub("", text)))
    words = whole if len(whole) <= 2 * _EDGE else f"{whole[:_EDGE]} …\n{whole[-_EDGE:]}"
    # Clients trim and rewrap the answers that they send back.
    return _Text(words, _digest(day, *whole.split()), day)


def _digest(*texts: str) -> str:
    return digest(" ".join(texts).encode()).hex()[:24]
