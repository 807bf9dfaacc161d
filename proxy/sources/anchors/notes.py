"""Reducing an output to what the next segments need of it."""

import asyncio
import re

from proxy.core.protocols import RequestContext
from proxy.engine.quoting import quoted
from proxy.sources.anchors.anchor import Term
from proxy.sources.anchors.wording import Wording
from proxy.text.passages import width_for
from proxy.text.sentences import sentence_spans
from proxy.text.tokens import O200K, clip

_SUMMARY_TOKENS = 100
_ENDING_TOKENS = 70
_MOST_READ = 4_000
_MOST_TERMS = 30
_PATIENCE = 60
_INSTRUCTIONS = """\
Below are one segment of a long text and the output that was made from it. Take notes for whoever \
does the next segment. On the first line, sum up the output in at most 50 words, in its own \
language. Then list the names and special terms, one a line, each copied exactly, in this form:
as in the input => as in the output"""
_PAIR = re.compile(r"^(?:[-*•]|\d+[.)])? *(.{1,80}?) *(?:=>|->|→) *(.{1,80})$")
_DECORATION = " \"'`*“”「」"


def ending_of(output: str) -> str:
    """Its last sentences, on one line."""
    output = output.strip()
    width = width_for(output[-500:], _ENDING_TOKENS)
    # The first of these may have lost its start.
    end = output[-width:]
    starts = [start for start, _ in sentence_spans(end)]
    tail = end[starts[1] :] if len(starts) > 1 else ""
    if not tail:
        tail = output if len(output) <= width else re.sub(r"^[A-Za-z]*", "…", output[-width:])
    return " ".join(tail.split())


def opening_of(output: str) -> str:
    """Its first sentences, which stand in for a summary that no model wrote."""
    output = output.strip()
    width = width_for(output[:500], _ENDING_TOKENS)
    starts = [start for start, _ in sentence_spans(output[: min(width, len(output) // 2)])]
    head = output[: starts[-1]] if starts else ""
    return " ".join((head or clip(output, _ENDING_TOKENS // 2, O200K)).split())


async def take_notes(
    context: RequestContext, output: str, model_name: str | None
) -> tuple[str, list[Term]] | None:
    """A model's summary, and the renderings it saw. None, with a warning, if it gave none."""
    model, text = context.model_named(model_name), context.conversation.input_text

    def write() -> str:
        room = min(model.window // 3, _MOST_READ)
        parts = {"input": text, "output": output}.items()
        return "\n".join(quoted(tag, "", clip(part, room, model.tokenizer)) for tag, part in parts)

    # A reasoning model spends most of this before it writes a word.
    most = min(model.window // 6, model.max_output or 4_000, 4_000)
    try:
        async with asyncio.timeout(_PATIENCE):
            prompt = await asyncio.to_thread(write)
            answer = await context.ask("notes", _INSTRUCTIONS, prompt, most, model_name)
    except TimeoutError:
        context.warn(f"no notes were taken on this segment: no answer in {_PATIENCE} s")
        return None
    if not answer.whole:
        context.warn(f"no notes were taken on this segment: {answer.error or answer.finish}")
        return None
    return await asyncio.to_thread(_read, answer.said, text, output)


def _read(notes: str, text: str, output: str) -> tuple[str, list[Term]]:
    """A pair counts only if the input and the output bear it out."""
    summary, terms = "", []
    before, after = Wording(text), Wording(output)
    for line in notes.replace("\0", "").splitlines()[: 2 * _MOST_TERMS]:
        if pair := _PAIR.match(line.strip()):
            source, target = (side.strip(_DECORATION) for side in pair.groups())
            if before.has(source) and after.has(target):
                terms.append(Term(source, target, approved=False))
        elif not summary and not line.rstrip(_DECORATION).endswith((":", "：")):
            summary = clip(line.strip(), _SUMMARY_TOKENS, O200K)
    return summary, terms[:_MOST_TERMS]
