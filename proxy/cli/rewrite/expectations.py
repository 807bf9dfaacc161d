"""What a task leads one to expect of its outputs, as far as its English or Chinese words tell."""

import re
from dataclasses import dataclass, replace

from proxy.cli.rewrite.shared import CHECKS
from proxy.sources.anchors.anchor import Anchor, Term

# What a task forbids or leaves alone is not what it asks for: "do not shorten", "保留缩写".
_NOT_ASKED = re.compile(
    r"\b(?:not|don['’]t|never|without|no)\b(?! more than)(?:[^.,;:\n](?!\bbut\b))*"
    r"|(?:不(?!超过)|勿|禁止|无需|(?<!只)保留)[^。，；,;的\n]{0,8}",
    re.I,
)
_TRANSLATES = re.compile(r"\btranslat|\blocali[sz]e|翻[译譯]|[译譯][成为為作]|[中英汉][译譯]", re.I)
_INTO = {
    "english": re.compile(
        r"\b(?:in)?to (?:\w+ ){0,2}English|[成为為到][^，。,.]{0,6}英[文语語]", re.I
    ),
    "cjk": re.compile(
        r"\b(?:in)?to (?:\w+ ){0,2}Chinese|[成为為到][^，。,.]{0,6}(?:中文|汉语)", re.I
    ),
}
_SHORTENS = re.compile(
    r"\b(?:shorten|summari[sz]|condens|abridg|halve|sum\b.{0,20}\bup\b|tl;?dr|(?:key|main) points"
    r"|an? (?:[\w-]+ )?(?:summary|abstract|outline|digest)|half (?:as long|\w+ (?:length|size))"
    r"|(?:cut|trim|reduce|compress)\b[^.,;]{0,30}(?:\bdown\b|\blength\b|\bhalf\b|\b(?:to|by) .*\d))"
    r"|[缩縮][写寫短减]|压缩|删减|精[简簡]|总结|總結|概括|概述|提炼|要点|一半|[写成为].{0,6}摘要",
    re.I,
)
_TIGHTENS = re.compile(
    r"\b(?:concise|brief|succinct|terse|tight|simplify|shorter)|简洁|简练|简化|简短|簡潔", re.I
)
_EXPANDS = re.compile(
    r"\b(?:expand|elaborat|lengthen|longer|flesh out|annotat|bilingual)"
    r"|扩写|扩充|擴寫|续写|文言|白话|双语|对照",
    re.I,
)
_FIXED_SIZE = re.compile(
    r"\b(?:one|two|three|a single|\d+)[ -](?:word|sentence|line|bullet|character)"
    r"|[一两二三\d百十]+ ?(?:句|个?字)",
    re.I,
)
_RESHAPES = re.compile(
    r"\b(?:plain text|json|html|xml|csv|(?:as|into|to) (?:a |an )?(?:\w+ )?"
    r"(?:prose|paragraphs?|bullets?|list|table|script|dialogue|verse|poem))\b|纯文本"
    r"|[成为為][^，。,.]{0,4}(?:段落|列表|表格|剧本|对话|诗)",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Expectation:
    """What a good output is like."""

    shortest: float = 0.5
    """As a share of its input's tokens."""
    longest: float = 2.0
    shortens: bool = False
    """It may leave things out."""
    translates: bool = False
    language: str = ""
    """That of a translation, as `language_of` names it, if the task says."""
    reshapes: bool = False
    """It need not keep headings, lists and tables."""
    banned: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()
    allowed: frozenset[str] = frozenset()
    """The checks that are not made."""

    @property
    def bounds(self) -> str:
        return f"{self.shortest:.0%} to {self.longest:.0%}"

    def __str__(self) -> str:
        if self.allowed >= set(CHECKS):
            return "Outputs are not checked."
        kind = "translation" if self.translates else "rewrite"
        if self.shortens:
            kind = "shortened translation" if self.translates else "shortening"
        return f"Each output is checked as a {kind}, of {self.bounds} of its input's length."


def expectation_of(
    anchor: Anchor, length: tuple[float, float] | None, allowed: frozenset[str]
) -> Expectation:
    """`length` overrules what the task's words suggest."""
    asked = _NOT_ASKED.sub(" ", f"{anchor.rules.task}\n{anchor.rules.format}")
    translates = bool(_TRANSLATES.search(asked))
    languages = [name for name, pattern in _INTO.items() if translates and pattern.search(asked)]
    expected = Expectation(
        translates=translates,
        language=languages[0] if len(languages) == 1 else "",
        reshapes=bool(_RESHAPES.search(asked)),
        banned=anchor.rules.banned,
        terms=tuple(term for term in anchor.style.glossary if term.approved),
        allowed=allowed,
    )
    if length:
        return replace(expected, shortest=length[0], longest=length[1], shortens=length[1] < 1)
    if _EXPANDS.search(asked):
        expected = replace(expected, longest=10)
    if _SHORTENS.search(asked):
        shortest = 0 if _FIXED_SIZE.search(asked) else 0.04
        return replace(expected, shortest=shortest, longest=1.1, shortens=True)
    return replace(expected, shortest=0.25) if _TIGHTENS.search(asked) else expected
