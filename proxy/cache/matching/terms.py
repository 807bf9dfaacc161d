"""A question read as the terms that carry its meaning, and the word lists that say how."""

import functools
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import Any, NamedTuple


class QuestionTerm(NamedTuple):
    meaning: str
    """The same for a word's inflections and its known synonyms."""
    role: str = ""
    """The preposition before it."""
    form: str = ""
    """Its inflection: "s", "ing", "past", "ion", "ment" or none."""
    after: str = ""
    """The word before it."""
    filler: str = ""
    """The kind of filler it is, if a rewording may leave it out."""
    floats: bool = False
    """It says the same wherever it stands, as "quickly" does."""
    leads: bool = False
    """The phrase that it opens may stand first or last."""


def meanings(terms: Sequence[QuestionTerm]) -> list[str]:
    return [term.meaning for term in terms]


def without(
    terms: Sequence[QuestionTerm], is_left_out: Callable[[QuestionTerm], object]
) -> tuple[list[QuestionTerm], str]:
    """A term that is left out hands its preposition on. Also gives one that no term took."""
    kept, role = [], ""
    for term in terms:
        role = term.role or role
        if not is_left_out(term):
            kept.append(term._replace(role=role))
            role = ""
    return kept, role


@functools.cache
def load(language: str) -> dict[str, Any]:
    source = resources.files(__package__).joinpath(f"{language}.toml")
    return tomllib.loads(source.read_text(encoding="utf-8"))


class Grammar:
    """One language's rewrites and synonyms, from the TOML file of that name."""

    def __init__(
        self, language: str, split: Callable[[str], Sequence[str]], bounds: str = "{}"
    ) -> None:
        """`split` turns a phrase into words, and `bounds` is put around each rewrite's pattern."""
        data = load(language)

        def expand(pattern: str) -> str:
            return re.sub(r"<([A-Z_]+)>", lambda m: f"(?:{expand(data['parts'][m[1]])})", pattern)

        self._rewrites = [
            (re.compile(bounds.format(expand(pattern))), replacement)
            for rules in data["rewrites"].values()
            for replacement, patterns in rules.items()
            for pattern in patterns
        ]
        groups = (line.split(", ") for line in data["synonyms"].splitlines() if line[0] != "#")
        self._meanings: dict[tuple[str, ...], str] = {
            tuple(split(phrase)): group[0] for group in groups for phrase in group
        }
        # Sorted by length, so that the longest phrase to start with each word is the one kept.
        self._longest = {phrase[0]: len(phrase) for phrase in sorted(self._meanings, key=len)}

        def listed(words: str) -> set[str]:
            return {self.meaning(split(word)) for word in words.split()}

        kinds = data["fillers"].items()
        self._fillers = {meaning: kind for kind, words in kinds for meaning in listed(words)}
        self._floating, self._leading = listed(data["floating"]), listed(data["leading"])

    def meaning(self, words: Sequence[str]) -> str:
        return self._meanings.get(tuple(words), words[0])

    def rewrite(self, text: str) -> str:
        for pattern, replacement in self._rewrites:
            if pattern.search(text):
                text = " ".join(pattern.sub(replacement, text).split())
        return text

    def phrases(self, words: Sequence[str], known: bool = True) -> Iterator[tuple[int, str | None]]:
        """Where each phrase starts, and its meaning if it has a known one. The longest wins."""
        start = 0
        while start < len(words):
            length, meaning = 1, None
            longest = min(self._longest.get(words[start], 0), len(words) - start) if known else 0
            for size in range(longest, 0, -1):
                if meaning := self._meanings.get(tuple(words[start : start + size])):
                    length = size
                    break
            yield start, meaning
            start += length

    def term(self, meaning: str, role: str = "", form: str = "", after: str = "") -> QuestionTerm:
        floats, leads = meaning in self._floating, meaning in self._leading
        return QuestionTerm(
            meaning, role, form, after, self._fillers.get(meaning, ""), floats, leads
        )
