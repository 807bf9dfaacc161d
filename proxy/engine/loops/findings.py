"""What the model concluded along the way, as against what it said it would do next."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.engine.loops.plans import WRITTEN_PLAN
from proxy.text.importance import importance, is_filler, is_question
from proxy.text.sentences import sentence_spans

_CODE = re.compile(r"^(`{3,}).*?(?:^\1|\Z)|<(\w+)>.*?(?:</\2>|\Z)", re.M | re.S)
_NARRATION = re.compile(
    r"(?i)\W*(?:(?:now|next|first|then|finally|ok(?:ay)?|so|great|good)\W+)*"
    r"(?:let(?:'s| me| us)|(?:i|we)(?:'ll| will| need to|'m going to| am going to| should| want to)"
    r"|(?:look|check|read|runn|try)ing\b|action\b)|(?:好的?，?|现在|首先)?(?:让我|接下来|下面|我[先来将再要])"
)
_CONCLUDES = re.compile(
    r"(?i)\b(?:because|cause[sd]?|so|since|therefore|means|turns out|found|reason|root|bug|issue"
    r"|problem|instead|only|never|not|no|confirm\w*|fixed|missing|wrong)\b|n't\b"
    r"|因为|原因|所以|导致|发现|说明|问题|根源|确认|不是|没有"
)
_GIVES_REASON = re.compile(r"(?i)\b(?:because|since)\b|因为|由于")
_SHORTEST, _LONGEST = 12, 500
_HALF_LIFE = 100
_EACH_FURTHER_SENTENCE = 0.85


class Conclusion(NamedTuple):
    message: int
    start: int
    text: str


_sentences: Memo[bytes, list[tuple[float, int, str]]] = Memo(50_000, lambda found: 1 + len(found))


def findings(loop: Conversation, among: Sequence[int]) -> Iterator[Conclusion]:
    """The model's statements in these messages, those likeliest to matter first, each once."""
    scored: dict[str, tuple[float, int, int, str]] = {}
    for at in among:
        if loop.voices[at] != "a" or loop.forms[at] == "k":
            continue
        digest = loop.digests[at]
        if (sentences := _sentences.get(digest)) is None:
            sentences = _sentences.put(digest, sorted(_statements(loop[at]), reverse=True))
        weight = 1 / (1 + (among[-1] - at) / _HALF_LIFE)
        for score, start, text in sentences:
            # What is said again and again is a habit of speech.
            scored[text] = score * weight / (1 + (text in scored)), at, start, text
            weight *= _EACH_FURTHER_SENTENCE
    ranked = sorted(scored.values(), reverse=True)
    return (Conclusion(at, start, text) for _, at, start, text in ranked)


def _statements(message: Message) -> Iterator[tuple[float, int, str]]:
    text = WRITTEN_PLAN.sub("\n", _CODE.sub("\n", message.own_words))
    for start, stop in sentence_spans(text):
        sentence = text[start:stop].strip()
        length = len(sentence.encode(errors="replace"))
        if length < _SHORTEST or len(sentence) > _LONGEST:
            continue
        if (
            is_filler(sentence)
            or is_question(sentence)
            or (sentence.isascii() and " " not in sentence)
        ):
            continue
        cues = min(len(_CONCLUDES.findall(sentence)), 2)
        announces = _NARRATION.match(sentence) or (sentence.endswith((":", "：")) and not cues)
        if not announces or _GIVES_REASON.search(sentence):
            yield 0.3 + 0.4 * cues + importance(sentence) / 2, start, sentence
