"""Reading an English question as terms. Words of other languages pass through as they are."""

import functools
import re

from proxy.cache.matching.inflection import derivation, inflection
from proxy.cache.matching.normalise import QUOTED
from proxy.cache.matching.terms import Grammar, QuestionTerm

_TOKEN = re.compile(
    rf"{QUOTED}|(?<!\S)\.+\w*|(?<!\w)[-+]?\d+(?:[.,:/-]\d+)*\w*|-*\w+(?:[./@]\w+)*|'s\b|\S"
)
_SPELLED_OUT = [
    (re.compile(pattern), full)
    for pattern, full in (
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|has|have|had|should|could|would|must)n'?t\b", r"\1 not"),
        (r"\b(what|who|where|when|why|how|it|that|there|he|she)'s\b|\b(what)s\b", r"\1\2 is"),
        (r"(?<=\w)'re\b", " are"),
        (r"(?<=\w)'ve\b", " have"),
        (r"(?<=\w)'ll\b", " will"),
        (r"(?<=\w)'d\b", " would"),
        (r"\bi'm\b", "i am"),
        (r"(?<=[a-z]s)'(?= )", "'s"),
        (r"(?<=[a-z]{2})-(?=[a-z]{2})|(?<=\d)-(?=year|month|week|day|hour|minute)", " "),
        (r"\b(\d+)(?!st|nd|rd|th)([a-z]{2,3})\b", r"\1 \2"),
        (r"(?<=\d),(?=\d{3}\b)", ""),
    )
]
# In code and in talk about words, "remove" is not "erase", and "get" and "this" are names.
_WORD_FOR_WORD = re.compile(
    r"[=+*^<>|{}\[\]\\_~`#]|\w\(|(?<!\S)-\w|\b(?:python|java|javascript|typescript|sql|rust|php"
    r"|ruby|kotlin|golang|bash|git|linux|docker|kubernetes|css|html|http|api|class|method|keyword"
    r"|operator|command|synonyms?|antonyms?|plural|word|term|mean|meaning)\b"
)
_NAMES_IN_CODE = {"verb", "noun", "amount", "pointer", "link"}
_PREPOSITION = re.compile("in|on_?|at|of|for|about|to|into|with|by|from|as|through|during")
_SILENT = {"is", "be", "do", ",", ".", "?"}
# After these a verb's ending is left over from a rewrite: "a way of paying" is "how to paying".
_BEFORE_PLAIN_VERB = re.compile(r"\b(?:(?:how|EXPERIENCE|PRICE|it \w+) to|can i|it worth)$")

# "You" is anyone at all, unless the asker appears beside it or it is asked about its own business.
# A bare "how do you handle refunds" may well be asked of the shop.
_ASKER = re.compile(r"\b(?:i|me|my|mine|we|us|our)\b")
_OWN_BUSINESS = (
    "feel|know(?! if| when)|work|like|think|help|look|see|rate|compare|differ|do|ship|deliver|store"
    "|collect|charge|protect|share|process|verify|use (?:personal|customer|cookies|data)"
    "|(?:make|earn) money$"
)
_ADVICE = re.compile(
    r"\b(?:how to|ways? (?:to|you)|should you|you do (?:if|when|to)|(?:how|where) \w+ one"
    rf"|(?:if|when) your?|where can you|how (?:can|could|would|do(?= you .*\byour)) you"
    rf"(?! (?:{_OWN_BUSINESS})\b))\b"
)
_AS_ASKER = {"you": "i", "your": "my", "yourself": "myself", "oneself": "myself"}


def read(question: str) -> list[QuestionTerm]:
    words = _words(question)
    literal, terms = _terms(words, word_for_word=True), _terms(words, word_for_word=False)
    # A question that holds two synonyms is about what sets them apart.
    is_literal = _WORD_FOR_WORD.search(question) or _repeats(terms) > _repeats(literal)
    return literal if is_literal else terms


def _words(question: str) -> list[str]:
    parts = re.split(f"({QUOTED})", question)
    for pattern, full in _SPELLED_OUT:
        parts[::2] = [pattern.sub(full, part) for part in parts[::2]]
    # Escaped, a quotation is one word, which no rewrite can reach into.
    tokens = [
        ascii(t).replace(" ", r"\s") if " " in t else t for t in _TOKEN.findall("".join(parts))
    ]
    if _ADVICE.search(question) and not _ASKER.search(question):
        tokens = [_AS_ASKER.get(token, token) for token in tokens]
    return _lexicon().rewrite(" ".join(tokens)).split()


def _terms(words: list[str], *, word_for_word: bool) -> list[QuestionTerm]:
    lexicon = _lexicon()
    bases, forms = zip(*map(inflection, words), strict=True) if words else ((), ())
    terms: list[QuestionTerm] = []
    role = ""
    for start, meaning in lexicon.phrases(bases, known=not word_for_word):
        if meaning is None and _PREPOSITION.fullmatch(words[start]):
            role = f"{role} {words[start]}".lstrip()
        elif meaning or words[start] not in _SILENT:
            before = words[max(start - 3, 0) : start]
            form = "" if _BEFORE_PLAIN_VERB.search(" ".join(before)) else forms[start]
            if not meaning and (derived := derivation(bases[start])):
                verb, form = derived
                meaning = verb if word_for_word else lexicon.meaning([verb])
            term = lexicon.term(meaning or bases[start], role, form, "".join(before[-1:]))
            counts = (
                (word_for_word and term.filler in _NAMES_IN_CODE)
                or (term.filler == "quality" and _ends_phrase(words, start))
                # "How to get a return label" is not "how to return a label".
                or (term.filler == "verb" and before[-2:] in (["how", "to"], ["can", "i"]))
            )
            terms.append(term._replace(filler="") if counts else term)
            role = ""
    return [*terms, QuestionTerm(role)] if role else terms


def _ends_phrase(words: list[str], position: int) -> bool:
    """There an adjective is the point of the question: "is coffee good for you"."""
    return all(
        _PREPOSITION.fullmatch(word) or word in _SILENT for word in words[position + 1 :][:1]
    )


def _repeats(terms: list[QuestionTerm]) -> int:
    return len(terms) - len({term.meaning for term in terms})


@functools.cache
def _lexicon() -> Grammar:
    return Grammar("english", _bases, bounds="(?<![^ ])(?:{})(?![^ ])")


def _bases(phrase: str) -> list[str]:
    return [inflection(word)[0] for word in phrase.split()]
