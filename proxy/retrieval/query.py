"""What a question asks for, read from its wording in English or Chinese."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from proxy.retrieval.dates import Date, find_date, stamps
from proxy.retrieval.languages import ENGLISH, language_of
from proxy.retrieval.terms import (
    FUNCTION_WORDS,
    LATIN_LANGUAGES,
    STOP_WORDS,
    is_fragment,
    stems,
    words,
)

# A question's point is at its start or its end, and the work must stay bounded.
_EDGE = 1000


class _Cue:
    """A turn of phrase. English ones are looked for only where a word of `triggers` occurs."""

    def __init__(self, triggers: str, english: str, chinese: str) -> None:
        self._triggers = frozenset(triggers.split())
        self._english, self._chinese = re.compile(rf"\b(?:{english})"), re.compile(chinese)

    def is_in(self, text: str, present: set[str]) -> bool:
        if not self._triggers.isdisjoint(present) and self._english.search(text):
            return True
        return not text.isascii() and bool(self._chinese.search(text))


_WHEN = _Cue(
    "when long days weeks months year",
    r"(?:when|how long|days|weeks|months|year)\b",
    "时候|何时|多久|哪[一天年]|几[月号点]",
)
_ABOUT_PAST = _Cue(
    "did have had was were remind remember recall earlier previous previously what said told "
    "mentioned discussed decided agreed",
    r"(?:did|have|had|was|were) (?:i|we|my|our)\b|remind|remember|recall|earlier|previous"
    r"|what(?:'s| is| are) (?:my|our)\b|(?:i|we) (?:said|told|mentioned|discussed|decided|agreed)",
    "之前|刚才|上次|前面|记得|说过|提过",
)
_ABOUT_REPLY = _Cue(
    "you your",
    r"you(?:'ve| have| had)? (?:\w+[^\We]ed|said|told|gave|wrote|made|sent|found)\b|did you\b"
    r"|your (?:answer|reply|list|advice|suggestion|recommendation)",
    "[你您][^，。？]{0,4}(?:说|提到|推荐|建议|给|写|列)",
)
_LEANS_BACK = _Cue(
    "and but so also about it its that this those these they them there one ones else more",
    r"^(?:and|but|so|also|(?:what|how) about)\b"
    r"|(?:it|its|that|this|those|these|they|them|there|one|ones|else|more)\b",
    r"^那|它|[这那][个些样]|第.个|呢\W*$|还有|继续",
)
_ABOUT_CHAT = _Cue(
    "conversation chat discussion discussed far", "conversation|chat|discuss|so far", "对话|聊"
)
_ABOUT_OUR_TALK = _Cue(
    "conversation conversations chat chats discussion discussions session sessions messages",
    r"(?:our|my|this|these|all) (?:\w+ )?(?:conversation|chat|discussion|session|message)",
    "我们的?(?:对话|聊|讨论)",
)
_POINTERS = frozenset(
    words("one ones first second third last next else tell please yes ok okay go continue 第一二三")
)
_WHOLE = re.compile(
    r"\b(?:summar|overview|recap|tl;?dr|gist|outline"
    r"|(?:main|key) (?:point|idea|theme|takeaway|topic)"
    r"|what(?:'s| is) (?:it|this|that|the)(?: \w+)? about)[a-z]*"
    r"|总结|概括|摘要|概述|归纳|大意|要点|主要内容|(?:主要)?[讲说][了的]是?什么"
)
# What a request for a summary may say without naming a subject.
_NO_SUBJECT = re.compile(
    r"\b(?:please|give|write|provide|make|need|want|short|brief|briefly|quick|concise|detailed"
    r"|whole|entire|everything|document|doc|text|article|report|file|paper|contract|transcript"
    r"|conversation|chat|discussion|discussed|far|above|below|following|attached|bullet|point"
    r"|sentence|paragraph|word|line|few|one|two|three|four|five|ten|\d+|english|chinese|thank)s?\b"
    r"|请|帮我|一下|简[要单短]|[这那][篇份个段]|[全本]文|文[档章件本]|报告|合同|对话|内容"
    r"|[以上下][上下面]|[一两三几]句话|用|中文"
)
_SECTION = re.compile(
    r"(§) ?(\d{1,5})|(?:section|chapter|article|part) (\d[\d.]{0,8}(?<!\.))"
    r"|第 ?([\d一二三四五六七八九十]{1,3}) ?[节章条]"
)


@dataclass(frozen=True, slots=True)
class Query:
    """A question, read for searching."""

    text: str
    language: str
    words: tuple[str, ...]
    """The words that carry meaning, each once."""
    borrowed: tuple[str, ...]
    """Those of the turn before, when the question makes no sense without it."""
    date: Date | None
    asks_when: bool
    about_past: bool
    """It asks to be told of something that was said or done."""
    about_reply: bool
    """It asks about something that the assistant said."""
    about_whole: bool
    """It asks about all of a text, as "summarise this" does."""
    about_chat: bool
    """That text is the conversation itself."""
    sections: tuple[str, ...]
    """The sections that it names: `§3` for ours, or `3.1` for a text's own number."""

    @property
    def search_text(self) -> str:
        """What a model is asked to match: the question, and some of the words that it borrows."""
        return " ".join([self.text, *self.borrowed[:30]])

    @property
    def size(self) -> float:
        """About how many words carry its meaning."""
        return _size(self.words)

    def is_covered_by(self, texts: Iterable[str]) -> bool:
        """Whether it leans on the turn before, or these texts have most of its words."""
        if self.borrowed or not self.words:
            return True
        present = set(stems(list({word for text in texts for word in words(_edges(text))})))
        return 2 * len(present.intersection(stems(self.words))) >= len(self.words)


def read_query(question: str, previous: str = "") -> Query:
    """Read a question. `previous` is the exchange before it."""
    text = _edges(question).strip()
    if (found := stamps(text[:100])) and not found[0].start:
        text = text[found[0].stop :]
    lowered = text.lower().replace("’", "'")
    every_word = words(lowered)
    language = language_of(every_word)
    own, present = _meaningful(every_word, language), set(every_word)
    has_digits = not lowered.isascii() or any(map(str.isdigit, present))
    sections = tuple(map("".join, _SECTION.findall(lowered))) if has_digits else ()
    about_whole = not sections and _is_about_whole(lowered, own)

    borrowed: tuple[str, ...] = ()
    size = _size(word for word in own if word not in _POINTERS)
    if not about_whole and (size < 1 or (size <= 3 and _LEANS_BACK.is_in(lowered, present))):
        before = words(_edges(previous))
        borrowed = tuple(
            word for word in _meaningful(before, language_of(before)) if word not in own
        )
    return Query(
        text,
        language,
        own,
        borrowed,
        find_date(text),
        _WHEN.is_in(lowered, present),
        _ABOUT_PAST.is_in(lowered, present) or _ABOUT_OUR_TALK.is_in(lowered, present),
        _ABOUT_REPLY.is_in(lowered, present),
        about_whole,
        about_whole and _ABOUT_CHAT.is_in(lowered, present),
        sections,
    )


def _is_about_whole(lowered: str, own: tuple[str, ...]) -> bool:
    if len(own) > (12 if lowered.isascii() else 60) or not _WHOLE.search(lowered):
        return False
    return not _meaningful(words(_NO_SUBJECT.sub(" ", _WHOLE.sub(" ", lowered))), ENGLISH)


def _size(found: Iterable[str]) -> float:
    # A Chinese word of two characters gives three terms.
    return sum([1 / 3 if is_fragment(word) else 1 for word in found])


def _meaningful(found: list[str], language: str) -> tuple[str, ...]:
    """Each word once, without the language's function words."""
    kept = [word for word in dict.fromkeys(found) if word not in FUNCTION_WORDS.get(language, ())]
    if language in LATIN_LANGUAGES and language != ENGLISH:
        return tuple(kept)
    return tuple([word for word in kept if word not in STOP_WORDS])


def _edges(text: str) -> str:
    return text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
