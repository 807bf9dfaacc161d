"""Finding what a user explicitly asks to have kept, and nothing else."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from proxy.sources.options import MemoryOptions
from proxy.text.importance import is_question
from proxy.text.sentences import sentences

LONGEST_MESSAGE = 1000
"""Anything longer is taken for a pasted text, whose "remember" is somebody else's."""

COURTESY = (
    r"(?:(?:please|kindly|also|and|oh|now|ok(?:ay)?|(?:hi|hey|hello)(?: there)?|thanks|actually"
    r"|just|by the way|btw|one more thing|I(?: want| need|'d like| would like) you to)\b[\s,.!:]*"
    r"|(?:请你?|麻烦你?|帮我|另外|还有|对了|[你您]好|你要|我?希望你|千万|一定要)[，,！。\s]*)*"
)
FAVOUR = rf"(?:(?:can|could|would|will) you |[你您]?(?:能不能|可不可以|能否?|可以)){COURTESY}"
"""What turns a request into a question."""
_GREETING = re.compile(rf"{COURTESY}(?<=\n)", re.IGNORECASE)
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
# "Can you remember that I'm vegan?" tells something, and "Can you remember my name?" only asks.
_TELLS = re.compile(
    r"\b(?:that (?:I|we|my|our|the|s?he|they|there)\b(?! (?:told|said|asked|mentioned))"
    r"|I(?:'m| am| have)\b"
    r"|(?:my|our) (?:[\w']+ ){1,4}(?:is|are) \w)|我(?![的们]?[说问]|的[^是]*$|吗)(?!.*[什哪谁几])",
    re.IGNORECASE,
)
_NICKNAME = re.compile(
    rf"(?i:{COURTESY}(?:{FAVOUR}|you can )?call me )(?!\w+day|[A-Z]{{3}})[A-Z]\w+(?: [A-Z]\w+)?"
    rf"(?:,? please| from now on)?\W*$|{COURTESY}(?:你?可以)?叫我\w{{1,4}}(?:就[好行]了?|吧)\W*$"
)
# A sentence that adds to the one before it, unless it is the next thing that the user wants done.
_GOES_ON = re.compile(
    r"(?:and|also|plus|but|or|same|especially|even|except|not?|it|its|s?he|his|her|they|their"
    r"|that|this|i|my|we|our)\b|.*\b(?:too|as well|either)\W*$"
    r"|还有|而且|另外|以及|尤其|[我他她它]|.*也",
    re.IGNORECASE,
)
_WANTS = re.compile(
    rf"{COURTESY}(?:(?:tell|suggest|recommend|write|give|show|help|find|make|list|explain|plan|book"
    r"|forget|stop|that's all|(?:I|we)(?: need| want|'d like| would like|(?:'m| am) looking))\b"
    r"|我[想要需]|给我|推荐|忘|写|告诉)",
    re.IGNORECASE,
)


class StatedFact(NamedTuple):
    text: str
    source: Literal["asked", "preference"]


class Triggers:
    def __init__(self, options: MemoryOptions) -> None:
        self._asks = re.compile(COURTESY + _any_of(options.triggers), re.IGNORECASE)
        self._prefers = re.compile(COURTESY + _any_of(options.preferences), re.IGNORECASE)
        self._favour = re.compile(COURTESY + FAVOUR, re.IGNORECASE)
        self._closes = re.compile(rf"[,，;；]\s*{self._asks.pattern}\W*$", re.IGNORECASE)

    def opens(self, message: str) -> bool:
        return self._asks.match(message.lstrip()[:200].replace("’", "'")) is not None

    def tells_nothing(self, text: str) -> bool:
        """Whether it has no words but those that ask for something to be kept."""
        opening = self._asks.match(text) or self._prefers.match(text)
        return not any(map(str.isalpha, text[opening.end() if opening else 0 :]))

    def requests(self, message: str) -> list[StatedFact]:
        """Each in the user's own words."""
        paragraph = _own_paragraph(message)
        asked = self._asks.match(paragraph)
        if asked and _OPENS_LIST.match(paragraph[asked.end() :].lstrip(" ")):
            return [StatedFact(paragraph, "asked")]
        said, facts, is_open = sentences(paragraph), list[StatedFact](), False
        for number, sentence in enumerate(said):
            if fact := self._stated(said, number):
                is_open = fact.text == sentence or fact.text in said[number + 1 :]
                facts.append(fact)
            elif facts and sentence == facts[-1].text:
                continue
            elif _ends_own_words(sentence):
                break
            elif is_open := is_open and _goes_on(sentence):
                gap = " " if sentence[0].isascii() else ""
                facts[-1] = facts[-1]._replace(text=facts[-1].text + gap + sentence)
        return facts

    def _stated(self, said: Sequence[str], number: int) -> StatedFact | None:
        sentence = said[number]
        if is_question(sentence):
            sentence = _ADDED_QUESTION.sub("", sentence)
        plain = sentence.replace("’", "'")
        if _NICKNAME.match(plain):
            return StatedFact(sentence, "preference")
        if favour := self._favour.match(plain):
            plain = plain[favour.end() :]
            asked = self._asks.match(plain)
            if asked and not (_TELLS.search(plain) or _NOTHING_MORE.fullmatch(plain, asked.end())):
                return None
        elif is_question(plain):
            return None

        if asked := self._asks.match(plain):
            rest = plain[asked.end() :].strip()
            if not _NOTHING_MORE.fullmatch(rest):
                return None if _NOT_A_REQUEST.match(rest) else StatedFact(sentence, "asked")
            subject = _subject(said, number)
            return StatedFact(subject, "asked") if subject else None
        if preferred := self._prefers.match(plain):
            rest = plain[preferred.end() :]
            is_lasting = _WORD.search(rest) and not _NOT_LASTING.match(rest)
            return StatedFact(sentence, "preference") if is_lasting else None
        if self._closes.search(plain) and not _QUOTATION.search(plain):
            return StatedFact(sentence, "asked")
        return None


def own_sentences(message: str) -> Iterator[str]:
    """The sentences that are the user's for certain: the first paragraph, up to any quotation."""
    for sentence in sentences(_own_paragraph(message)):
        yield sentence
        if _ends_own_words(sentence):
            return


def _own_paragraph(message: str) -> str:
    if len(message) > LONGEST_MESSAGE:
        return ""
    greeting = _GREETING.match(message := message.strip())
    return re.split(r"\n\s*\n", message[greeting.end() if greeting else 0 :])[0]


def _ends_own_words(sentence: str) -> bool:
    return _QUOTATION.search(sentence) is not None or "\n" in sentence


def _goes_on(sentence: str) -> bool:
    plain = sentence.replace("’", "'")
    return bool(_GOES_ON.match(plain)) and not _WANTS.match(plain) and not is_question(plain)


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
