"""What a user has said about themselves, which is worth knowing whatever they ask."""

import functools
import re

from proxy.sources.providers.secrets import LEFT_OUT
from proxy.text.importance import is_question
from proxy.text.lasting import lasting
from proxy.text.sentences import sentence_spans

_LONGEST_MESSAGE, _LONGEST_SENTENCE = 1500, 240
_STATES = re.compile(
    r"\b(?:i(?:'m| am) (?!\w+ing\b|not sure|sure|sorry|glad|so\b|curious|afraid|here|done|back)"
    r"|i(?:'ve| have) (?:an?|two|three|no|\w+ (?:kids|children))\b(?! (?:question|problem|idea))"
    r"|i (?:\w+ly |now |just |also |no longer )?(?:live|work|study|teach|moved|own|speak|prefer"
    r"|love|hate|(?:can't|cannot|don't) (?:eat|drink))\b|my (?:[\w']+ ){1,3}(?:is|are)\b|call me\b)"
    r"|我(?:现在|已经|目前)?(?:叫|是|住|今年|不吃|不能吃|吃素|搬|养|喜欢|讨厌|有[一两三]|对.{1,8}过敏|在.{1,10}(?:工作|上班))"
    r"|我的?[^，。]{1,6}[是叫]|叫我"
)
# What follows these is somebody else's "I", or nobody's.
_NOT_THEIRS = re.compile(
    r"[\"“「]|```|[:：]\s*\n|^\W*(?:translat|proofread|rewrite|summari[sz]|pretend|imagine|suppose"
    r"|if\b|let's (?:say|play|pretend)|翻译|润色|假[设如装]|如果)"
)


@functools.lru_cache(4096)
def about_self(said: str) -> tuple[tuple[float, str], ...]:
    """The statements that a message makes about its writer, each with how lasting it is."""
    if len(said) > _LONGEST_MESSAGE:
        return ()
    found = []
    for start, stop in sentence_spans(said):
        sentence = said[start:stop]
        plain = sentence.lower().replace("’", "'")
        if _NOT_THEIRS.search(said[start : stop + 1].lower()):
            break
        is_brief = len(sentence) <= _LONGEST_SENTENCE and LEFT_OUT not in sentence
        if is_brief and _STATES.search(plain) and not is_question(sentence):
            found.append((lasting(sentence), sentence))
    return tuple(found)
