"""A message as it would be with its PDFs opened: their text in place of their pages."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from proxy.core.body import digest
from proxy.core.conversation import Message, Pdfs
from proxy.core.model import Tokenizer
from proxy.dialects.pdfs import InlinePdf
from proxy.extraction.formats import Extracted
from proxy.text.forms import form_of
from proxy.text.sections import DOCUMENT_TOKENS


class HeldPdf(NamedTuple):
    """What was read of one of a message's PDFs."""

    text: str
    problem: str
    tokens: int
    """Its size as a PDF."""
    after: int
    """How many parts of text come before it."""

    @classmethod
    def of(cls, pdf: InlinePdf, found: Extracted, tokens: int, after: int) -> Self:
        problem = f"{pdf.name} ({found.problem})" if found.problem else ""
        return cls(pdf.as_text(found) if found.text else "", problem, tokens, after)


def pdfs_of(message: Message, held: Sequence[HeldPdf], tokenizer: Tokenizer) -> Pdfs:
    readable = {number: pdf for number, pdf in enumerate(held) if pdf.text}
    as_text = _as_text(message, list(readable.values()), tokenizer) if readable else None
    return Pdfs(as_text, tuple(readable), tuple(pdf.problem for pdf in held if pdf.problem))


def _as_text(message: Message, pdfs: Sequence[HeldPdf], tokenizer: Tokenizer) -> Message:
    parts = list(message.parts)
    for pdf in reversed(pdfs):
        parts.insert(pdf.after, pdf.text)
    # In a message's text, a line break follows each part but the last.
    start = sum(len(part) + 1 for part in parts[: pdfs[0].after])
    stop = sum(len(part) + 1 for part in parts[: pdfs[-1].after + len(pdfs)]) - 1
    own_tokens = message.tokens - message.overhead
    overhead = message.overhead - sum(pdf.tokens for pdf in pdfs) + len(pdfs)
    _, blocks = form_of(message.role, parts, ())
    return replace(
        message,
        parts=tuple(parts),
        digest=digest(message.digest + b"as text"),
        tokens=overhead + own_tokens + sum(tokenizer.count(pdf.text) for pdf in pdfs),
        overhead=overhead,
        blocks=tuple(block for block in blocks if block.stop <= start or block.start >= stop),
        document=(start, stop) if own_tokens < DOCUMENT_TOKENS else None,
    )
