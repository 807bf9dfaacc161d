"""Making a style anchor from texts that are written as the outputs should be."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from msgspec.structs import replace

from proxy.core.errors import BadRequest
from proxy.engine.quoting import quoted
from proxy.retrieval.terms import terms
from proxy.sources.anchors.anchor import Anchor, Style, Term
from proxy.sources.anchors.extraction import recurring_terms
from proxy.sources.anchors.wording import settled
from proxy.text.passages import spans, width_for
from proxy.text.sentences import is_closed, sentences
from proxy.text.tokens import O200K, clip

DIGEST_INSTRUCTIONS = """\
Describe the style of these excerpts so that another writer could match it: voice, tone, tense, \
rhythm and choice of words. Say nothing of their subject. Use the language of the excerpts and at \
most 400 characters. Reply with the description only."""
_DIGEST_TOKENS = 160
_SAMPLE_TOKENS = 70
_SAMPLES = 5
_TERMS = 60
# Lost characters, controls, and UTF-8 that was read as Latin-1 or as GBK.
_GARBLE = re.compile(
    "[\ufffd\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff]|â€|[ÂÃ][\xa0-\xbf]|[ä-é][\xa0-\xbf]{2}"
    r"|锟斤拷|烫烫烫|銆[傘-傞]|锛[屽-岄]|鐨勩?|\?{4}|[A-Za-z0-9+/]{60}"
)
_NOT_PROSE = re.compile(r"\s*(?:[#|>]|[-*•] |```|\d+[.)、] ?\D)")


@dataclass(frozen=True, slots=True)
class Corpus:
    paragraphs: list[str]
    duplicates: int
    garbled: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Corpus:
        found = [paragraph for text in texts for paragraph in _paragraphs(text)]
        legible = [paragraph for paragraph in found if not _is_garbled(paragraph)]
        distinct: dict[str, str] = {}
        for paragraph in legible:
            letters = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", paragraph).lower())
            distinct.setdefault(letters, paragraph)
        if not distinct:
            raise BadRequest("The files hold no readable paragraph.")
        return cls([*distinct.values()], len(legible) - len(distinct), len(found) - len(legible))

    @property
    def prose(self) -> list[str]:
        full = (p for p in self.paragraphs if not _NOT_PROSE.match(p) and is_closed(p))
        return list(full) or self.paragraphs

    def excerpts(self, tokens: int) -> str:
        """What a model reads in order to write the digest."""
        chosen = _typical(self.prose, 12)
        text = "\n\n".join(clip(paragraph, tokens // len(chosen), O200K) for paragraph in chosen)
        return quoted("excerpts", "", text)

    def style(self, digest: str) -> Style:
        samples = _typical(self.prose, _SAMPLES)
        if len(samples) < 3:
            samples = _typical([s for paragraph in samples for s in sentences(paragraph)], _SAMPLES)
        found = recurring_terms("\n".join(self.paragraphs), _TERMS)
        return Style(
            clip(" ".join(digest.split()), _DIGEST_TOKENS, O200K),
            tuple(map(_sample, samples)),
            tuple(self._structure()),
            tuple(Term(source, approved=False) for source in found),
        )

    def _structure(self) -> Iterator[str]:
        prose = self.prose[:2_000]
        split = [sentences(paragraph) for paragraph in prose]
        each = [sentence for paragraph in split for sentence in paragraph]
        if sum(paragraph.count(" ") for paragraph in prose) * 12 > sum(map(len, prose)):
            length = f"{median(len(sentence.split()) for sentence in each):.0f} words"
        else:
            length = f"{median(map(len, each)):.0f} characters"
        yield f"Typical sentence: {length}"
        yield f"Sentences in a typical paragraph: {median(map(len, split)):.0f}"


def with_style(anchor: Anchor, built: Style) -> Anchor:
    """A new style. Approved terms stay, and so does any structure that the anchor prefers."""
    approved = [term for term in anchor.style.glossary if term.approved]
    glossary = tuple(settled([*approved, *built.glossary]))
    structure = anchor.style.structure or built.structure
    return replace(anchor, style=replace(built, glossary=glossary, structure=structure))


def _paragraphs(text: str) -> Iterator[str]:
    for block in re.split(r"\n\s*\n", "\n".join(text.splitlines())):
        lines = [" ".join(line.split()) for line in block.split("\n") if line.strip()]
        # Some files put each paragraph on a line; others wrap one over several.
        if 2 * sum(is_closed(line) for line in lines[:-1]) >= len(lines):
            yield from lines
        elif lines:
            yield re.sub("(?<=[\u3000-\uffef]) (?=[\u3000-\uffef])", "", " ".join(lines))


def _is_garbled(paragraph: str) -> bool:
    letters = sum(map(str.isalpha, paragraph))
    repetitive = len(paragraph) > 30 and len(set(paragraph)) < 8
    return repetitive or letters < 0.4 * len(paragraph) or bool(_GARBLE.search(paragraph))


def _typical(paragraphs: list[str], count: int) -> list[str]:
    """From each stretch of the text, the one nearest to the usual length. None echoes another."""
    usual, chosen = median(map(len, paragraphs)), list[tuple[str, set[str]]]()
    for n in range(count):
        stretch = paragraphs[n * len(paragraphs) // count : (n + 1) * len(paragraphs) // count]
        for paragraph in sorted(stretch, key=lambda each: abs(len(each) - usual)):
            words = set(terms(paragraph))
            if all(len(words & other) <= 0.8 * len(words | other) for _, other in chosen):
                chosen.append((paragraph, words))
                break
    return [paragraph for paragraph, _ in chosen]


def _sample(paragraph: str) -> str:
    width = width_for(paragraph, _SAMPLE_TOKENS)
    _, stop = next(spans(paragraph, width, width * 3 // 2))
    return paragraph[:stop].strip()
