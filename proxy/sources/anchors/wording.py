"""Finding terms and banned words in a text."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from proxy.sources.anchors.anchor import Term

# Latin, Greek and Cyrillic letters, and digits: where these touch, a word goes on.
_LETTER = "[0-9A-Za-zÀ-ÖØ-öø-ԯḀ-ỿ]"
_INSIDE_WORD = re.compile(f"(?<={_LETTER}){_LETTER}")
_ENDINGS = {"e": ("e", "es", "ed", "ing"), "y": ("y", "ys", "ies", "ied", "yed", "ying")}
_DESCRIPTIONS = {
    "banned": "uses the banned “{0}”",
    "avoided": "uses “{0}” for “{1}”",
    "missing": "does not render “{0}” as “{1}”",
}


class Flag(msgspec.Struct, frozen=True, omit_defaults=True):
    """A fault in an output.

    For `banned` and `avoided`, `text` is what the output used; for `missing`, what its input did.
    The other kinds come from the checks of `ctxmode rewrite`, and `text` describes them.
    """

    kind: str
    text: str
    expected: str = ""

    @property
    def check(self) -> str:
        """The name of the check that found it."""
        return "terms" if self.kind in _DESCRIPTIONS else self.kind

    def __str__(self) -> str:
        return _DESCRIPTIONS.get(self.kind, "{0}").format(self.text, self.expected)


def _even(text: str) -> str:
    # İ is the one letter whose lower case is longer, which would shift every place after it.
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("İ", "I")
    return " ".join(text.split())


def key_of(phrase: str) -> str:
    """Phrases with one key are one term. An acronym is not the word with its letters: US, us."""
    even = _even(phrase)
    return even if re.fullmatch("[A-Z]{2,4}", even) else even.lower()


@functools.lru_cache(50_000)
def _forms(phrase: str, exact: bool) -> tuple[str, tuple[str, ...], bool]:
    """A root, the English endings that it may take, and whether its case matters."""
    key = _even(phrase) if exact else key_of(phrase)
    exact = exact or key != key.lower()
    if exact or not re.search("[a-z]{4}$", key):
        return key, ("", "s") if re.search("[A-Za-z]{3}$", key) else ("",), exact
    if key[-1] in _ENDINGS:
        return key[:-1], _ENDINGS[key[-1]], exact
    endings = ["", "s", "es"]
    if re.search("[^aeiou][aeiou][bdglmnprt]$", key):
        endings += [f"{key[-1]}ed", f"{key[-1]}ing"]
    # After one short syllable the letter always doubles: "stared" is not from "star".
    if not re.search(r"\b[^aeiouy\W]+[aeiou][bdglmnprt]$", key):
        endings += ["ed", "ing"]
    return key, tuple(endings), exact


class Wording:
    """A text in which phrases are found as whole words, whatever their case, width or spacing."""

    def __init__(self, text: str) -> None:
        self._text = _even(text)
        self._lower = self._text.lower()

    def has(self, phrase: str) -> bool:
        root, _, exact = _forms(phrase, False)
        return root in (self._text if exact else self._lower) and any(self._places(phrase))

    def among(self, phrases: Iterable[str], exact: Iterable[str] = ()) -> set[str]:
        """Those that occur other than inside a longer one, as York does in New York.

        The `exact` ones must have the same case too.
        """
        cased = set(exact)
        places = [
            (start, -stop, phrase)
            for phrase in {*phrases, *cased}
            for start, stop in self._places(phrase, phrase in cased)
        ]
        found, outer = set(), (0, 0)
        for start, minus_stop, phrase in sorted(places):
            if -minus_stop > outer[1] or (start, -minus_stop) == outer:
                outer = (start, -minus_stop)
                found.add(phrase)
        return found

    def _places(self, phrase: str, exact: bool = False) -> Iterator[tuple[int, int]]:
        root, endings, exact = _forms(phrase, exact)
        text, at = self._text if exact else self._lower, -1
        while root and (at := text.find(root, at + 1)) >= 0:
            for ending in () if _INSIDE_WORD.match(text, at) else endings:
                stop = at + len(root + ending)
                if text.startswith(ending, at + len(root)) and not _INSIDE_WORD.match(text, stop):
                    yield at, stop


def settled(terms: Iterable[Term]) -> list[Term]:
    """One entry a term. Approved beats extracted, and otherwise the first with a rendering wins."""
    best: dict[str, Term] = {}
    for term in sorted(terms, key=lambda term: not term.approved):
        held = best.setdefault(key := key_of(term.source), term)
        if term.target and not held.target:
            best[key] = replace(held, target=term.target, approved=term.approved)
    return list(best.values())


def used_in(text: str, terms: list[Term]) -> list[Term]:
    """The terms that an input calls for, approved ones first."""
    wording = Wording(text)
    present = [t for t in terms if wording.has(t.source) or any(map(wording.has, t.avoid))]
    approved = [term for term in present if term.approved]
    # An extracted phrase never hides an approved term that is part of it, nor overrules one.
    sources = wording.among(term.source for term in approved)
    sources |= wording.among(term.source for term in present)
    return settled(
        term
        for term in present
        if (term.source in sources or any(map(wording.has, term.avoid)))
        and (term.approved or not _contradicts(term, approved))
    )


def _contradicts(term: Term, approved: list[Term]) -> bool:
    source, target = Wording(term.source), Wording(term.target)
    return any(t.target and source.has(t.source) and not target.has(t.target) for t in approved)


def flags(text: str, output: str, banned: Iterable[str], terms: list[Term]) -> list[Flag]:
    """What an output breaks, given its input."""
    wording = Wording(output)
    found = [Flag("banned", word) for word in banned if wording.has(word)]
    for term in terms:
        if term.avoid:
            right = term.target or term.source
            # A wrong form may be part of the right one, or differ from it only in case.
            cased = [wrong for wrong in term.avoid if key_of(wrong) == key_of(right)]
            present = wording.among([right, *term.avoid], cased)
            found += [Flag("avoided", wrong, right) for wrong in term.avoid if wrong in present]
    reported = {flag.expected for flag in found}
    for term in used_in(text, terms):
        # That an earlier output kept a word does not oblige this one to.
        binding = term.approved or key_of(term.source) != key_of(term.target)
        if term.target and binding and term.target not in reported and not wording.has(term.target):
            found.append(Flag("missing", term.source, term.target))
    return found
