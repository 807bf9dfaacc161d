"""Telling which language a text is in, from its script and its function words."""

from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice

from proxy.retrieval.terms import FUNCTION_WORDS, LATIN_LANGUAGES, is_fragment, script_of

UNKNOWN = ""
ENGLISH = "english"

_KANA = ("hiragana", "katakana")
_FRAGMENTS_IN_A_WORD = 3
_MOST_READ = 40
"""This many words of other scripts are enough to tell."""
_LEAST_ENGLISH_SHARE = 0.2
"""Prose has more function words than this. Code and tables have fewer, and are in no language."""
_LEAST_OTHER_SHARE = 0.05
"""The other lists are shorter, and Finnish or Turkish say with endings what English says apart."""
_LATIN_FUNCTION_WORDS = frozenset().union(*(FUNCTION_WORDS[name] for name in LATIN_LANGUAGES))


def language_of(words: Sequence[str]) -> str:
    """A language of the Latin script, the name of another script, or `UNKNOWN`.

    Names and technical terms travel between languages, so of the Latin words only function words
    count: "useEffect 的 cleanup 怎么写" is Chinese.
    """
    language, hits = _latin_language(words)
    scripts: Counter[str] = Counter()
    for word in islice(filterfalse(str.isascii, words), _MOST_READ):
        if is_fragment(word):
            scripts[script_of(word[0])] += 1
        # A single letter may be a symbol, as in "β decay".
        elif len(word) > 1:
            scripts[script_of(word[0])] += _FRAGMENTS_IN_A_WORD
    del scripts["latin"]
    if scripts.total() <= _FRAGMENTS_IN_A_WORD * hits:
        return language
    script = scripts.most_common(1)[0][0]
    # Japanese mixes Han with kana.
    if script in _KANA or (script == "cjk" and 5 * scripts["hiragana"] > scripts["cjk"]):
        return "japanese"
    return script


def are_distinct(language: str, other: str) -> bool:
    """Whether these are surely two languages.

    Neighbours such as Danish and Norwegian share so many function words that a short text in one
    may be taken for the other.
    """
    if UNKNOWN in (language, other) or language == other:
        return False
    if language in LATIN_LANGUAGES and other in LATIN_LANGUAGES:
        ours, theirs = FUNCTION_WORDS[language], FUNCTION_WORDS[other]
        return 2 * len(ours & theirs) < min(len(ours), len(theirs))
    return True


def _latin_language(words: Sequence[str]) -> tuple[str, int]:
    """The language with most function words among these, and how many it has."""
    distinct = _LATIN_FUNCTION_WORDS.intersection(words)
    language = ENGLISH
    if not distinct <= FUNCTION_WORDS[ENGLISH]:
        # English is listed first, and so wins a tie.
        language = max(LATIN_LANGUAGES, key=lambda name: len(distinct & FUNCTION_WORDS[name]))
    own = distinct & FUNCTION_WORDS[language]
    hits = sum(map(own.__contains__, words))
    if language == ENGLISH:
        is_prose = hits > _LEAST_ENGLISH_SHARE * len(words)
    else:
        # One short word and some letters prove nothing: "die casting", "x per y".
        is_telling = sum(len(word) > 1 for word in own) > 1 or any(
            len(word) > 4 or not word.isascii() for word in own
        )
        is_prose = is_telling and hits > _LEAST_OTHER_SHARE * len(words)
    return (language, hits) if is_prose else (UNKNOWN, 0)
