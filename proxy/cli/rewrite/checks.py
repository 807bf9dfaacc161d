"""Checking an output against its input and its task."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from proxy.cli.rewrite.expectations import Expectation
from proxy.cli.rewrite.figures import missing_figures
from proxy.cli.rewrite.markdown import code_in, links_in, prose_in, shape_of
from proxy.cli.rewrite.remarks import is_refusal, remark_in
from proxy.cli.rewrite.segments import Stretch
from proxy.retrieval.languages import are_distinct, language_of
from proxy.retrieval.terms import words
from proxy.sources.anchors.wording import Flag, flags
from proxy.text.sentences import is_closed
from proxy.text.tokens import O200K

_LANGUAGE_SPREAD = 1.4
"""How many times more tokens one language may need than another, beyond the usual bounds."""
_SLACK = 12
"""Tokens by which any output may miss the bounds, since a title's length says little."""
_FEWEST_TELLING_WORDS = 20
_MOST_NAMED = 5
_LANGUAGES_OF_REMARKS = ("english", "cjk")
# Thai and Lao end a sentence with no mark.
_UNFINISHED = re.compile(r"[^\W\d\u0e00-\u0eff]|[,，]")
_WRAPPED = re.compile(r"(`{3,})[\w-]*\n(.*)\n\1", re.S)


class Rendition(msgspec.Struct, frozen=True):
    """A segment's output as it would stand in the file, and what is wrong with it."""

    output: str
    flags: tuple[Flag, ...] = ()
    record: str = ""

    @property
    def is_usable(self) -> bool:
        """A wrong word does less harm than a passage that is left as it was."""
        return all(flag.check == "terms" for flag in self.flags)


def unwrapped(text: str, output: str) -> str:
    """The output without the fence that a model has put around all of it."""
    found = _WRAPPED.fullmatch(output)
    return found[2].strip() if found and "```" not in text else output


def checked(stretch: Stretch, output: str, record: str, expected: Expectation) -> Rendition:
    """Each flag's words suit both the user and the model."""
    if stretch.is_verbatim:
        return Rendition(stretch.text)
    text, answer = stretch.text.strip(), output.strip()
    if not answer:
        return Rendition("", (Flag("answer", "is empty"),), record)
    changes = _structure(stretch.header + text, stretch.header + answer, expected)
    found = [
        *_damage(text, answer, expected),
        *(Flag("structure", change) for change in dict.fromkeys(changes)),
        *_wrong_words(text, answer, expected),
    ]
    found = [flag for flag in found if flag.check not in expected.allowed]
    # All else follows from a refusal.
    refusals = [flag for flag in found if flag.kind == "refusal"]
    return Rendition(output, tuple(refusals or found), record)


def _damage(text: str, output: str, expected: Expectation) -> Iterator[Flag]:
    before, after = words(prose_in(text)), words(prose_in(output))
    languages = language_of(before), language_of(after)
    is_translated = expected.translates or are_distinct(*languages)
    given, written = O200K.count(text), O200K.count(output)
    length = _length(given, written, expected, is_translated)
    is_suspect = bool(length) or 2 * written < given
    # In another language, an apology in the input would go unseen.
    is_readable = languages[0] in _LANGUAGES_OF_REMARKS or not is_translated
    if (is_suspect or is_readable) and is_refusal(text, output, is_suspect=is_suspect):
        yield Flag("refusal", f"refuses: {_quoted([output])}")
    if remark := remark_in(text, output):
        yield Flag("remark", f"adds a remark: {_quoted([remark])}")
    if length:
        yield Flag("length", length)
    elif written < 0.8 * given and _breaks_off(text, output, expected):
        yield Flag("length", "stops in the middle of a sentence")
    if expected.translates and _is_untranslated(before, after, expected.language):
        yield Flag("language", "is not translated")
    if expected.shortens:
        yield from _inventions(text, output, is_translated)
    else:
        yield from _losses(text, output, is_translated)


def _length(given: int, written: int, expected: Expectation, is_translated: bool) -> str:
    spread = _LANGUAGE_SPREAD if is_translated else 1
    shortest, longest = given * expected.shortest / spread, given * expected.longest * spread
    if not max(shortest - _SLACK, shortest / 2) <= written <= longest + _SLACK:
        return f"has {written / given:.0%} of the input's length, not {expected.bounds}"
    return ""


def _breaks_off(text: str, output: str, expected: Expectation) -> bool:
    if expected.shortens or expected.reshapes:
        return False
    return is_closed(text) and bool(_UNFINISHED.match(output[-1]))


def _is_untranslated(before: Sequence[str], after: Sequence[str], wanted: str) -> bool:
    language = language_of(before)
    # A list of names, or a passage that is in the right language already, may stay as it is.
    if len(before) < _FEWEST_TELLING_WORDS or language in ("", wanted):
        return False
    if wanted:
        return language_of(after) == language and _shared(before, after) > 0.3
    return _shared(before, after) > 0.9


def _shared(before: Sequence[str], after: Sequence[str]) -> float:
    return len(set(before) & set(after)) / len(set(before))


def _structure(text: str, output: str, expected: Expectation) -> Iterator[str]:
    before, after = shape_of(text), shape_of(output)
    if after.has_open_fence and not before.has_open_fence:
        yield "leaves a code fence open"
    if expected.shortens or expected.reshapes:
        return
    if after.headings < before.headings:
        yield f"has {after.headings} of the {before.headings} headings"
    # A translation keeps every item and paragraph. A rewrite may join some.
    kept = 1 if expected.translates else 0.5
    if before.items > 1 and after.items < kept * before.items:
        yield f"has {after.items} of the {before.items} list items"
    lines = sum(bool(line.strip()) for line in output.splitlines()) - after.headings
    if expected.translates and lines < before.paragraphs:
        yield f"has {lines} of the {before.paragraphs} paragraphs"
    for rows, columns in before.tables:
        if after.tables.count((rows, columns)) < before.tables.count((rows, columns)):
            yield f"does not keep the table with its header, {rows} rows and {columns} columns"


def _losses(text: str, output: str, is_translated: bool) -> Iterator[Flag]:
    if code := [each for each in code_in(text) if each not in output]:
        yield Flag("code", f"loses the code {_quoted(code)}")
    if links := [each for each in links_in(text) if each not in output]:
        yield Flag("links", f"loses the link {_quoted(links)}")
    if figures := missing_figures(prose_in(text), output, across_languages=is_translated):
        yield Flag("figures", f"loses the figure {_quoted(figures)}")


def _inventions(text: str, output: str, is_translated: bool) -> Iterator[Flag]:
    """A shorter text may leave things out, but what it keeps must be right."""
    if links := [each for each in links_in(output) if each not in text]:
        yield Flag("links", f"has a link that the input lacks: {_quoted(links)}")
    figures = missing_figures(prose_in(output), text, across_languages=is_translated)
    # It may well count things: "3 reasons".
    if figures := [figure for figure in figures if len(figure) > 1]:
        yield Flag("figures", f"has a figure that the input lacks: {_quoted(figures)}")


def _wrong_words(text: str, output: str, expected: Expectation) -> Iterator[Flag]:
    for flag in flags(text, output, expected.banned, list(expected.terms)):
        if not (expected.shortens and flag.kind == "missing"):
            yield flag


def _quoted(items: Sequence[str]) -> str:
    named = list(dict.fromkeys(items))
    shown = ", ".join(f"“{' '.join(item.split())[:100]}”" for item in named[:_MOST_NAMED])
    return f"{shown} and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else shown
