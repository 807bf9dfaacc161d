"""Finding what a user explicitly asks to have kept, and nothing else."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from proxy.sources.options import MemoryOptions
from proxy.text.importance import is_question
from proxy.text.sentences import sentences

LONGEST_MESSAGE = 1000
"""Anything longer is taken for a pasted text, whose "remember" is somebody else's."""

_COURTESY = (
    r"(?:(?:please|also|and|oh|ok(?:ay)?|(?:hi|hey|hello)(?: there)?|thanks|actually|just"
    r"|by the way|btw)\b[\s,.!]*|(?:请你?|麻烦你?|帮我|另外|还有|对了|[你您]好|你要)[，,！。\s]*)*"
)
_GREETING = re.compile(rf"{_COURTESY}(?<=\n)", re.IGNORECASE)
# After these, the words are no longer the user's own.
_QUOTATION = re.compile(r":(?!\d)|[：\"“「『«>]|```")
_ADDED_QUESTION = re.compile(
    r",\s*(?:so |and )?(?:wh(?:at|ich|ere|en|o|y)|how|any|is|are|do|does|can|could|should|will"
    r"|would)\b[^,]*$|，[^，]*$",
    re.IGNORECASE,
)
# "I prefer the second one" picks from a list.
_NOT_LASTING = re.compile(
    r"\W*(?:(?:the|this|that|these|those|it|yours?|option|not to (?:say|answer|tell))\b|第|这|那)",
    re.IGNORECASE,
)
# "记住了" means "understood", and "记住密码" is a feature of login pages.
_NOT_A_REQUEST = re.compile(r"了|的|没|密码|账号|登录|(?:time|day|night) (?:when|you|we|I)\b")
_WORD = re.compile(r"\w")
_LEAD_IN = r"(?:this|that|these|the following|以下[^：:]{0,4}|这[一些]?点)?"
_NOTHING_MORE = re.compile(rf"{_LEAD_IN}\W*", re.IGNORECASE)
_OPENS_LIST = re.compile(rf"{_LEAD_IN}[:：]?[ \t\r]*\n", re.IGNORECASE)


class StatedFact(NamedTuple):
    text: str
    source: Literal["asked", "preference"]


class Triggers:
    def __init__(self, options: MemoryOptions) -> None:
        self._asks = re.compile(_COURTESY + _any_of(options.triggers), re.IGNORECASE)
        self._prefers = re.compile(_COURTESY + _any_of(options.preferences), re.IGNORECASE)
        self._closes = re.compile(rf"[,，;；]\s*{self._asks.pattern}\W*$", re.IGNORECASE)

    def opens(self, message: str) -> bool:
        return self._asks.match(message.lstrip()[:200].replace("’", "'")) is not None

    def requests(self, message: str) -> Iterator[StatedFact]:
        """Each in the user's own words. Only the first paragraph is theirs for certain."""
        if len(message) > LONGEST_MESSAGE:
            return
        greeting = _GREETING.match(message := message.strip())
        paragraph = re.split(r"\n\s*\n", message[greeting.end() if greeting else 0 :])[0]
        asked = self._asks.match(paragraph)
        if asked and _OPENS_LIST.match(paragraph[asked.end() :].lstrip(" ")):
            yield StatedFact(paragraph, "asked")
            return
        said = sentences(paragraph)
        for number, sentence in enumerate(said):
            if is_question(sentence):
                sentence = _ADDED_QUESTION.sub("", sentence)
            plain = sentence.replace("’", "'")
            if is_question(sentence):
                pass
            elif asked := self._asks.match(plain):
                rest = plain[asked.end() :].strip()
                if not _NOTHING_MORE.fullmatch(rest):
                    if not _NOT_A_REQUEST.match(rest):
                        yield StatedFact(sentence, "asked")
                elif subject := _subject(said, number):
                    yield StatedFact(subject, "asked")
            elif preferred := self._prefers.match(plain):
                rest = plain[preferred.end() :]
                if _WORD.search(rest) and not _NOT_LASTING.match(rest):
                    yield StatedFact(sentence, "preference")
            elif self._closes.search(plain) and not _QUOTATION.search(plain):
                yield StatedFact(sentence, "asked")
            elif _QUOTATION.search(sentence) or "\n" in sentence:
                return


def _subject(said: Sequence[str], number: int) -> str:
    """A bare "Remember that." means the sentence before it, or failing that the one after."""
    neighbours = said[number - 1 : number] if number else said[1:2]
    return next((sentence for sentence in neighbours if not is_question(sentence)), "")


def _any_of(phrases: Sequence[str]) -> str:
    """An English phrase must end where a word does. With no phrases, nothing matches."""
    patterns = [
        re.escape(phrase) + (r"\b" if phrase[-1].isascii() and phrase[-1].isalnum() else "")
        for phrase in sorted(phrases, key=len, reverse=True)
    ]
    return f"(?:{'|'.join(patterns) or '(?!)'})"
