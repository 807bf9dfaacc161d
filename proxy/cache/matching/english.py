"""The English grammar that the cache knows. Words of other languages pass through as they are."""

import re

from proxy.cache.matching.normalise import QUOTED

_TOKEN = re.compile(
    rf"{QUOTED}|(?<!\S)\.+\w*|(?<!\w)[-+]?\d+(?:[.,:/-]\d+)*\w*|-*\w+(?:[./@]\w+)*|'s\b|\S"
)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
DIGITS = {word: str(value) for value, word in enumerate(_NUMBERS.split())}
_CONTRACTIONS = [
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
        (r"(?<=\d),(?=\d{3}\b)", ""),
        (r"(?<=[a-z]{2})-(?=[a-z]{2})", " "),
    )
]
_NO_LABEL = "(?<!vitamin )(?<!hepatitis )(?<!type )(?<!class )(?<!plan )"
# "You" is anyone who needs advice, unless the asker appears beside it.
_ADVICE = re.compile(r"\b(?:(?:how|where) can|should|if) you\b(?! help)|^how do you .*\byour\b")
_ASKER = re.compile(r"\b(?:i|me|my|we|us|our)\b")
_AS_ASKER = {"you": "i", "your": "my", "yourself": "myself"}


def _in_either_order(found: re.Match[str]) -> str:
    return "difference between " + " and ".join(sorted(found.groups()))


# Each is applied to whole words, and docs/cache.md shows each. Whatever else two questions have in
# common is for the model's answers to show.
_REWRITES = [
    (re.compile(rf"(?<![^ ])(?:{pattern})(?![^ ])"), replacement)
    for pattern, replacement in (
        # What says nothing
        (r"^(?:(?:can|could) you (?:please )?)?tell me (how|what|where|when|why|who)", r"\1"),
        (r"^((?:if|in) [\w ]+) , ((?:how|what|where|can|should) [\w ]+)$", r"\2 \1"),
        (r"(?<!not )(?<!no )[,?:;] ([a-z]+)", r"\1"),
        (r"(\w{2,}) \( ([a-z ]{3,}) \)", r"\1 \2"),
        (r"(?<!not )(?:really|actually|exactly) ([a-z]+)", r"\1"),
        # Before a period of time, "the" means "this". "A" may be a letter, or part of "a few".
        (r"the (?!(?:time|day|week|weekend|month|year)\b)(\w\S*)", r"\1"),
        (rf"{_NO_LABEL}an? (?!(?:few|little|is|are|and|or|in|to|for) )(\w\S*)", r"\1"),
        (r"(\w+) (?:that|which) (i|you|we)", r"\1 \2"),
        (r"(have|you) ever", r"\1"),
        ("in order to", "to"),
        # Agreement, spelling, and the order of a question
        ("are|am(?= i )", "is"),
        ("does", "do"),
        ("has", "have"),
        (r"(some|any|every)body", r"\1one"),
        (r"([a-z]{4,}[iy])s(e|es|ed|ing|ation)", r"\1z\2"),
        (r"^why (can|will) not (i|we)", r"why \1 \2 not"),
        (r"^why (?:is|do) not ((?:my )?\w+) (\w+)$", r"why \1 not \2"),
        (r"^why((?: \w+){0,3}?) (?:is|do)", r"why\1"),
        ("^which(?: one)?", "what"),
        (r"^what (\w+(?: \w+)?) is best", r"what is best \1"),
        (r"^how (?:is|do) (.+) (?:different|differ) from", r"what is difference between \1 and"),
        (r"differences? between ([a-z][a-z ]*) and ([a-z][a-z ]*)$", _in_either_order),
        # Ways of asking
        ("^what is some good", "what is best"),
        (r"^what is some(?: of)?(?=(?: \w+){3})", "what is"),
        (r"how (?:do|can|could|should|would) (?:i|we|one)|how i can", "how to"),
        (r"^what is (?:best |good )?ways? to|^is there (?:any )?way to", "how to"),
        ("what (?:do|can|should) i do", "what to do"),
        ("^what to do to", "how to"),
        ("^how to be", "how to become"),
        ("^where (?:do|can) i", "where to"),
        ("^is it possible (?:for me )?to", "can i"),
        ("^do i have to", "do i need to"),
        ("^how do it feel(?: like)? to", "what is it like to"),
        ("^what (?:will|would) happen if", "what happens if"),
        ("^what do (.+) mean$", r"what is meaning of \1"),
        ("^what is causes? of", "what causes"),
        ("^what (?:do you mean|is meant) by", "what is"),
        (
            "^what do you think (?:of|about)|^what is your opinion (?:of|on|about)",
            "your opinion of",
        ),
        (r"(is|was) (\w+) of (\w+)$", r"\1 \3 's \2"),
        (r"(?:turn|switch) on", "enable"),
        (r"(?:turn|switch) off", "disable"),
        (r"sign (in|out)", r"log \1"),
    )
]


def spelled_out(text: str) -> str:
    """A text in lower case, without its contractions."""
    for pattern, full in _CONTRACTIONS:
        text = pattern.sub(full, text)
    return text


def read(question: str) -> list[str]:
    """The words of a plain question, in the one form that its rewordings share."""
    parts = re.split(f"({QUOTED})", question)
    parts[::2] = map(spelled_out, parts[::2])
    # Escaped, a quotation is one word, which no rewrite can reach into.
    tokens = [
        ascii(token).replace(" ", r"\s") if " " in token else token
        for token in _TOKEN.findall("".join(parts))
    ]
    if _ADVICE.search(question) and not _ASKER.search(question):
        tokens = [_AS_ASKER.get(token, token) for token in tokens]
    text = " ".join(tokens)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return [DIGITS.get(word, word) for word in text.split()]
