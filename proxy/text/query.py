"""What a question asks for."""

import re
from dataclasses import dataclass

from proxy.text.dates import Date, find_date, stamps
from proxy.text.terms import STOP_WORDS, words

# A question's point is at its start or its end, and the work must stay bounded.
_EDGE = 1000
_WHEN = re.compile(
    r"\b(?:when|how long|days|weeks|months|year)\b|时候|何时|多久|哪[一天年]|几[月号点]"
)
_ABOUT_PAST = re.compile(
    r"\b(?:(?:did|have|had|was|were) (?:i|we|my|our)|remind|remember|recall|earlier|previous(?:ly)?"
    r"|what(?:'s| is| are) (?:my|our)|(?:i|we) (?:said|told|mentioned|discussed|decided|agreed))\b"
    r"|之前|刚才|上次|前面|记得|说过|提过"
)
_ABOUT_REPLY = re.compile(
    r"\byou(?:'ve| have| had)? (?:\w+ed|said|told|gave|wrote|made|sent|found)\b|\bdid you\b"
    r"|\byour (?:answer|reply|list|advice|suggestion|recommendation)"
    r"|\b(?:previous|earlier|last) (?:chat|conversation)"
    r"|[你您][^，。？]{0,4}(?:说|提到|推荐|建议|给|写|列)"
)
_LEANS_BACK = re.compile(
    r"^\W*(?:and|but|so|also|(?:what|how) about)\b"
    r"|\b(?:it|its|that|this|those|these|they|them|there|one|ones|else|more)\b"
    r"|^那|它|[这那][个些样]|第.个|呢\W*$|还有|继续"
)
_POINTERS = frozenset(
    words("one ones first second third last next else tell please yes ok okay go continue 第一二三")
)
_WHOLE = re.compile(
    r"\b(?:summar|overview|recap|tl;?dr|gist|outline|(?:main|key) (?:point|idea|theme|takeaway|topic)"
    r"|what(?:'s| is) (?:it|this|that|the)(?: \w+)? about)"
    r"|总结|概括|摘要|概述|归纳|大意|要点|主要内容|[讲说][了的]是?什么"
)
_GENERIC = re.compile(
    rf"(?:{_WHOLE.pattern})\w*|\b(?:please|give|write|provide|make|need|want|short|brief|briefly|quick"
    r"|whole|entire|everything|document|doc|text|article|report|file|paper|contract|transcript"
    r"|conversation|chat|discussion|discussed|far|above|below|following|attached|bullet|point"
    r"|sentence|paragraph|word|line|few|one|two|three|four|five|ten|\d+|english|chinese|thank)s?\b"
    r"|请|帮我|一下|简[要单短]|[这那][篇份个段]|[全本]文|文[档章件本]|报告|合同|对话|内容|[以上下][上下面]|[一两三几]句话|用|中文"
)
_CHAT = re.compile(r"conversation|chat|discuss|so far|对话|聊")
_SECTION = re.compile(
    r"(§) ?(\d{1,5})|\b(?:section|chapter|part) (\d[\d.]{0,8}(?<!\.))|第 ?(\w{1,3}?) ?[节章]"
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    words: tuple[str, ...]
    """The words that carry meaning, each once."""
    borrowed: tuple[str, ...] = ()
    """Those of the turn before, when the question makes no sense without it."""
    date: Date | None = None
    asks_when: bool = False
    about_past: bool = False
    """It asks to be told of something that was said or done."""
    about_reply: bool = False
    """It asks about something that the assistant said."""
    about_whole: bool = False
    """It asks about all of a text, as "summarise this" does."""
    about_chat: bool = False
    """That text is the conversation itself."""
    sections: tuple[str, ...] = ()
    """The sections that it names: `§3` for ours, or `3.1` for a text's own number."""


def read_query(question: str, previous: str = "") -> Query:
    """`previous` is the exchange before the question."""
    text = _edges(question)
    if found := stamps(text[:100]):
        text = text[found[0].stop :] if not found[0].start else text
    lowered = text.lower().replace("’", "'")
    own = _meaningful(lowered)
    sections = tuple("".join(named) for named in _SECTION.findall(lowered))
    about_whole = (
        len(lowered) < 400
        and not sections
        and bool(_WHOLE.search(lowered))
        and not _meaningful(_GENERIC.sub(" ", lowered))
    )
    borrowed: tuple[str, ...] = ()
    if previous and not about_whole and _is_follow_up(lowered, own):
        borrowed = tuple(word for word in _meaningful(_edges(previous)) if word not in own)
    return Query(
        text,
        own,
        borrowed,
        find_date(text),
        bool(_WHEN.search(lowered)),
        bool(_ABOUT_PAST.search(lowered)),
        bool(_ABOUT_REPLY.search(lowered)),
        about_whole,
        about_whole and bool(_CHAT.search(lowered)),
        sections,
    )


def _is_follow_up(lowered: str, own: tuple[str, ...]) -> bool:
    # A Chinese word of two characters gives three terms.
    size = sum(1 if word.isascii() else 1 / 3 for word in own if word not in _POINTERS)
    return size < 1 or (size <= 3 and bool(_LEANS_BACK.search(lowered)))


def _meaningful(text: str) -> tuple[str, ...]:
    return tuple(word for word in dict.fromkeys(words(text)) if word not in STOP_WORDS)


def _edges(text: str) -> str:
    return text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
