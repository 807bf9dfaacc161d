"""Finding what a user explicitly asks to have kept, and nothing else."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from proxy.sources.options import MemoryOptions
from proxy.text.importance import is_question

LONGEST_MESSAGE = 1000
"""Anything longer is taken for a pasted text, whose "remember" is somebody else's."""

_SENTENCE = re.compile(
    r"\S.*?(?:[。！？]+|[!?]+(?=\s)|(?<!\b[A-Z])(?<!\b[DMS][rst])(?<!\bMrs)\.+(?=\s)|$)", re.DOTALL
)
_COURTESY = (
    r"(?:(?:please|also|and|oh|ok(?:ay)?|hi|hey|hello|thanks|actually|just|by the way|btw)\b[ ,.!]*"
    r"|(?:请你?|麻烦你?|帮我|另外|还有|对了|你好|你要)[，, ]*)*"
)
# After these, the words are no longer the user's own.
_QUOTATION = re.compile(r"[:：\"“「『«>]|```")
# "I prefer the second one" picks from a list, and "记住了" means "understood".
_NOT_LASTING = re.compile(r"\W*(?:(?:the|this|that|these|those|it|yours?|option)\b|第|这|那)", re.I)
_NOT_A_REQUEST = re.compile(r"了|的|没")
_WORD = re.compile(r"\w")
_LEAD_IN = re.compile(r"(?:this|that|the following|以下[^：:]{0,4}|这[一些]?点)?\W*", re.IGNORECASE)


class Request(NamedTuple):
    text: str
    source: Literal["asked", "preference"]


class Triggers:
    def __init__(self, options: MemoryOptions) -> None:
        self._asks = re.compile(_COURTESY + _any_of(options.triggers), re.IGNORECASE)
        self._prefers = re.compile(_COURTESY + _any_of(options.preferences), re.IGNORECASE)
        self._closes = re.compile(rf"[,，;；]\s*{self._asks.pattern}\W*$", re.IGNORECASE)

    def opens(self, message: str) -> bool:
        return self._asks.match(message.lstrip()[:200].replace("’", "'")) is not None

    def requests(self, message: str) -> Iterator[Request]:
        """Each in the user's own words. Only the first paragraph is theirs for certain."""
        if len(message) > LONGEST_MESSAGE:
            return
        paragraph = re.split(r"\n\s*\n", message.strip(), maxsplit=1)[0]
        sentences = _SENTENCE.findall(paragraph)
        for number, sentence in enumerate(sentences):
            plain = sentence.replace("’", "'")
            if is_question(sentence):
                pass
            elif asked := self._asks.match(plain):
                rest = plain[asked.end() :].strip()
                if not _LEAD_IN.fullmatch(rest):
                    if not _NOT_A_REQUEST.match(rest):
                        yield Request(sentence, "asked")
                elif subject := _subject(sentences, number):
                    yield Request(subject, "asked")
            elif preferred := self._prefers.match(plain):
                rest = plain[preferred.end() :]
                if _WORD.search(rest) and not _NOT_LASTING.match(rest):
                    yield Request(sentence, "preference")
            elif self._closes.search(plain) and not _QUOTATION.search(plain):
                yield Request(sentence, "asked")
            elif _QUOTATION.search(sentence) or "\n" in sentence:
                return


def _subject(sentences: Sequence[str], number: int) -> str:
    """A bare "Remember that." means the sentence before it, or failing that the one after."""
    neighbours = sentences[number - 1 : number] if number else sentences[1:2]
    return next((sentence for sentence in neighbours if not is_question(sentence)), "")


def _any_of(phrases: Sequence[str]) -> str:
    """An English phrase must end where a word does. With no phrases, nothing matches."""
    patterns = [
        re.escape(phrase) + r"\b" * (phrase[-1].isascii() and phrase[-1].isalnum())
        for phrase in sorted(phrases, key=len, reverse=True)
    ]
    return f"(?:{'|'.join(patterns) or '(?!)'})"
