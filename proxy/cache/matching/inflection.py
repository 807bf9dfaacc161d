"""Taking the ending off an English word.

A stemmer goes too far for a cache: it joins "university" to "universe", "customer" to "custom".
"""

import functools
import re

from proxy.cache.matching.terms import load

_NOUN_OF_VERB = re.compile(r"(\w{3,}(?:[acnpu]t|ss))(ion)|(\w{4,}|pay)(ment)")
_RESPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"(?<=\w{3})([iy])s(?=$|at$)", r"\1z"),
        (r"(?<=\w{3})our(?=$|it$|hood$)", "or"),
        (r"(?<=\w{3}e)ll$", "l"),
        (r"(?<=\w{2}t)r$", "er"),
        (r"(?<=[^aeiou])y$", "i"),
    )
]


@functools.lru_cache(maxsize=20_000)
def inflection(word: str) -> tuple[str, str]:
    """A key shared by all forms of the word, and which form this is: "s", "ing", "past" or none."""
    if word in _irregular():
        return _irregular()[word]
    if not (word.isascii() and word.isalpha() and word.islower()):
        return word, ""
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is", "ics")):
        return _respell(word[:-1]), "s"
    for ending, form in (("ing", "ing"), ("ed", "past")):
        base = word.removesuffix(ending)
        if base != word and re.search("[aeiouy]", base) and not word.endswith("eed"):
            if re.search(r"..([bdgmnprt])\1$", base):
                return base[:-1], form
            return _respell(base + "e" if _is_short(base) else base), form
    return _respell(word), ""


def derivation(base: str) -> tuple[str, str] | None:
    """The key of the verb that a noun seems to be made of, and the noun's ending."""
    found = _NOUN_OF_VERB.fullmatch(base)
    return (_respell(found[1] or found[3]), found[2] or found[4]) if found else None


def _is_short(base: str) -> bool:
    """After one short syllable a silent "e" makes another word: "plan" and "plane"."""
    return re.fullmatch(r"[^aeiou]*[aeiouy][^aeiouwxy]", base) is not None


def _respell(base: str) -> str:
    """One spelling however the word is inflected, and in British and American English."""
    if len(base) > 4 and base.endswith("e") and not _is_short(base[:-1]):
        base = base[:-1]
    for pattern, spelling in _RESPELLINGS:
        base = pattern.sub(spelling, base)
    return base


@functools.cache
def _irregular() -> dict[str, tuple[str, str]]:
    lists = load("english")["inflections"]
    # The dot keeps "news" from the key of "new".
    words = {word: (f"{word}.", "") for word in lists["uninflected"].split()}
    words["on_"] = ("on", "")
    for name, form in (("plurals", "s"), ("pasts", "past")):
        for entry in lists[name].split():
            base, *others = entry.split("/")
            words |= dict.fromkeys(others, (_respell(base), form))
    return words
