"""What a user takes back, as in "forget my phone number", and which words that covers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from proxy.sources.memory.triggers import COURTESY, FAVOUR, own_sentences
from proxy.text.importance import is_question
from proxy.text.sentences import sentence_spans

_FORGET = re.compile(
    rf"{COURTESY}(?:{FAVOUR})?(?:(?:you can |please )?(?:forget(?: about)?|stop remembering"
    r"|(?:do not|don't|no need to) (?:remember|store|keep))\b(?P<a>[^,;.!?]+)"
    r"|(?:delete|erase|remove|clear)\b(?P<b>[^,;.!?]+?) from (?:your |the )?(?:memory|records)"
    r"|(?:delete|erase)\b(?P<c> (?:everything|all|what) you (?:know|remember|have)\b[^,;.!?]*)"
    r"|(?:忘掉|忘记|忘了|(?:不要|不用|别)再?记[住着得]?)(?P<d>(?!了)[^，。；！？]+)"
    r"|把(?P<e>[^，。；！？]+?)[都给]?(?:忘[掉记了]|从记忆[里中]删))",
    re.IGNORECASE,
)
# These may be about a file or a plan, so they count only for one of the details below.
_DELETE = re.compile(
    rf"{COURTESY}(?:{FAVOUR})?(?:(?:delete|erase|remove) my |(?:删[除掉]|清除)我的|忘掉)"
    r"(?P<a>[^,;.!?，。；！？]+)",
    re.IGNORECASE,
)
_STOP = re.compile(
    rf"{COURTESY}(?:{FAVOUR})?(?:(?:you can )?(?:stop|quit) (?P<a>\w+ing\b[^,;.!?]*)"
    r"|(?:do not|don't|no need to|you don't (?:have|need) to) (?P<b>[^,;.!?]+?)"
    r" any ?(?:more|longer)"
    r"|I (?:no longer (?:want|need) you to|don't want you to) (?P<c>[^,;.!?]+)"
    r"|(?:以后|今后)?(?:请?(?:不要|不用|不必|别)再|停止)(?P<d>[^，。；！？]+)"
    r"|(?:以后|今后)?(?:不要|不用|别)(?P<e>[^，。；！？]+)了)",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"(?i)\b(?:i|my|me|mine|we|our)\b|我")
_SECOND_PERSON = re.compile(r"(?i)\byour?\b|[你您]")
# "Forget what I just said" takes back a move in this chat, and "忘记我的密码了" is a complaint.
_OF_THIS_CHAT = re.compile(
    r"(?i)\b(?:messages?|questions?|requests?|prompts?|instructions?|asked|just)\b|刚才|问题|怎么|密码了"
)
_EVERYTHING = re.compile(
    r"(?i)\s*(?:me|(?:everything|all|what)(?: that)?(?: you(?:'ve)? \w+)? about me"
    r"|(?:everything|all) I(?:'ve| have)?(?: ever)? told you"
    r"|(?:关于)?我的?(?:一切|(?:所有|全部)的?(?:信息|事情?|记忆))|所有关于我的\w{1,2})吧?\s*"
)
_NO_SUBJECT = re.compile(
    r"(?i)\b(?:everything|anything|said|told|gave|mentioned|know|remember|fact|old|previous|please|now"
    r"|details?|info(?:rmation)?|numbers?|thanks|(?:answer|repl[yi]|respond|speak|talk|writ|us)"
    r"(?:e|es|s|ing)?)\b"
    r"|关于|之前|以前|说过|告诉|这件事|的事|信息|号码|回答|回复|说话|[旧用吧了]"
)
_SEVERAL = re.compile(r"(?i) (?:and|or) (?=my\b|our\b|that\b|where\b)|[和、]")
# One detail goes by many names.
_DETAILS = tuple(
    (re.compile(asked, re.IGNORECASE), re.compile(told, re.IGNORECASE | re.DOTALL))
    for asked, told in (
        (
            r"(?:(?:tele|cell ?)?phone|mobile)(?= number|\s*$)|(?<=my )number"
            r"|电话(?:号码?)?|手机号码?",
            r"(?:phone|mobile|cell|(?:my|your) number|(?:call|reach) me|电话|手机).*\d{3}",
        ),
        (r"e-?mail(?: address)?|邮箱(?:地址)?", r"\w@\w"),
        (
            r"(?:home )?address|where I live|[地住]址|住在?哪里?",
            r"(?<!mail )address\b|\blive [ia]|\bmoved to|(?<!邮箱)[地住]址|[我你您家]住|搬到",
        ),
        (r"\bname\b|名字|姓名", r"(?:my|your|'s) name|call me|(?-i:I'm [A-Z])|名字|我叫|叫我"),
        (r"\bjob\b|where I work|职业|工作", r"\bjob\b|\bwork (?:at|as|for|in)\b|职业|工作|上班"),
        (r"birthday|date of birth|生日", r"birth|\bborn\b|生日|出生"),
    )
)
_INSTRUCTION = re.compile(
    r"(?i)\b(?:from now on|always|prefer\w*|answer\w*|repl(?:y|ies)|respon\w+|call me|address me)\b"
    r"|以后|今后|从现在|回[答复]|叫我|偏好"
)
_NEGATION = re.compile(r"(?i)\b(?:never|not|no|don't|stop|avoid|without)\b|[不别]")
_CLAUSE_END = re.compile(
    r"(?i)(?:[,;] (?:and |but )?| and | but )(?=(?:i|my|we|our|am|have)\b)|[，；](?![叫是他她它])"
)
_REFERS_BACK = re.compile(r"(?:It|Its|He|His|She|Her|They|Their)\b|[他她它]")
_VALUE = re.compile(r"[\w.+-]+@[\w.-]*\w|\d[\d -]{3,}\d", re.ASCII)
_SHARED_START = 5
_SHORTEST_QUOTE = 4


@dataclass(frozen=True, slots=True)
class Retraction:
    """Something that the user wants forgotten, or an instruction that they have called off."""

    kind: Literal["detail", "instruction", "everything"]
    words: str
    """The request itself."""
    stems: tuple[str, ...] = ()
    forms: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def of_quote(cls, quote: str) -> Retraction:
        """Takes back these very words."""
        bare = (clause.strip(" .。…") for clause in clauses(quote))
        pattern = "|".join(re.escape(clause) for clause in bare if len(clause) >= _SHORTEST_QUOTE)
        return cls("detail", "", forms=(re.compile(pattern or "(?!)"),))

    @property
    def clue(self) -> str:
        """Letters that all it covers must have, in lower case. There may be none."""
        return max((stem[: _SHARED_START - 1] for stem in self.stems), key=len, default="")

    def covers(self, clause: str) -> bool:
        if self.kind == "instruction":
            # "Stop using emojis" agrees with "never use emojis".
            plain = clause.replace("’", "'")
            if not _INSTRUCTION.search(plain) or _NEGATION.search(plain):
                return False
        if not all(form.search(clause) for form in self.forms):
            return False
        present = _stems(clause) if self.stems else ()
        return all(any(_is_alike(stem, other) for other in present) for stem in self.stems)

    def covered(self, text: str, speaker: Literal["", "user", "model"] = "") -> list[str]:
        """The clauses of a text that it covers. With a `speaker`, they must be about the user."""
        person = {"user": _FIRST_PERSON, "model": _SECOND_PERSON}.get(speaker)
        if self.kind != "detail" or not self.words:
            person = None
        if not all(form.search(text) for form in self.forms):
            return []
        return [
            clause
            for clause in clauses(text)
            # Chinese leaves out the pronoun.
            if (person is None or person.search(clause if clause.isascii() else text))
            and self.covers(clause)
        ]


def retractions(message: str) -> Iterator[Retraction]:
    for sentence in own_sentences(message):
        plain = sentence.replace("’", "'")
        if is_question(plain) and not re.match(COURTESY + FAVOUR, plain, re.IGNORECASE):
            continue
        found = _FORGET.match(plain)
        subject, words = (_subject_in(found), sentence[: found.end()]) if found else ("", "")
        if _EVERYTHING.fullmatch(subject):
            yield Retraction("everything", words)
        elif _FIRST_PERSON.search(subject) and not _OF_THIS_CHAT.search(subject):
            for part in _SEVERAL.split(subject):
                yield from _about("detail", words, part)
        elif found := _DELETE.match(plain):
            named = _about("detail", sentence[: found.end()], _subject_in(found))
            yield from (each for each in named if not each.stems)
        elif found := _STOP.match(plain):
            yield from _about("instruction", sentence[: found.end()], _subject_in(found))


def clauses(text: str) -> Iterator[str]:
    """Its sentences, parted again wherever the speaker starts on another fact of their own."""
    spans: list[tuple[int, int]] = []
    for start, stop in sentence_spans(text):
        goes_on = spans and _REFERS_BACK.match(text, start)
        spans.append((spans.pop()[0] if goes_on else start, stop))
    for start, stop in spans:
        yield from filter(None, _CLAUSE_END.split(text[start:stop]))


def values_in(erased: list[str]) -> set[str]:
    """The numbers and addresses in these clauses, which may have been repeated elsewhere."""
    return {value for clause in erased for value in _VALUE.findall(clause)}


def without(text: str, erased: list[str]) -> str:
    """The text with a gap for each of these clauses, or nothing if no words are left."""
    for clause in erased:
        text = text.replace(clause, "…")
    return text if any(map(str.isalpha, text)) else ""


def _subject_in(found: re.Match[str]) -> str:
    return next(filter(None, found.groupdict().values())).removesuffix("吗")


def _about(
    kind: Literal["detail", "instruction"], words: str, subject: str
) -> Iterator[Retraction]:
    forms = []
    for asked, told in _DETAILS if kind == "detail" else ():
        subject, count = asked.subn(" ", subject)
        if count:
            forms.append(told)
    stems = _stems(_NO_SUBJECT.sub(" ", subject))
    if stems or forms:
        yield Retraction(kind, words, stems, tuple(forms))


def _stems(text: str) -> tuple[str, ...]:
    """Chinese is matched by single characters, as its pairs change with the order of words."""
    from proxy.retrieval.terms import is_fragment, terms

    return tuple(term for term in terms(text) if len(term) == 1 or not is_fragment(term))


def _is_alike(stem: str, other: str) -> bool:
    """The stems of "allergy" and "allergic" differ, but one opens the other."""
    shorter, longer = sorted((stem, other), key=len)
    return shorter == longer or (len(shorter) >= _SHARED_START and longer.startswith(shorter))
