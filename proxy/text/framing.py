"""Telling a user's instruction from the document that is pasted next to it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from proxy.text.passages import width_for
from proxy.text.sentences import SENTENCE_END

# In tokens.
_LONGEST_INSTRUCTION = 1500
_LONGEST_LIST = 400
_SHORT = 60
_MOST_PARAGRAPHS = 6
"""More requests in a row than this are a list of them."""
_BOUNDARIES = [re.compile(end, re.M) for end in (r"\n(?:[ \t\r]*\n)+", r"\n", SENTENCE_END)]
_ASKS = re.compile(
    r"\A\W*(?:\d\d?[.)] )?(?:(?:now|then|also|finally|next|first|ok|hi|hello),? )?"
    r"(?:please|summari[sz]e|translate|explain|list|find|tell|give|write|rewrite|extract|answer|read"
    r"|review|check|compare|describe|identify|analy[sz]e|fix|show|quote|reply|respond|use|keep|make"
    r"|include|ignore|focus|format|do not|don't|based on|(?:here|below)(?:'s| is| are)|you are"
    r"|i (?:need|want|have)|i'd like|(?:can|could|would) you|your (?:task|job|answer)"
    r"|(?:question|task|instructions?|rules|requirements)(?=\W*(?::|$)))\b"
    r"|\A\W*(?:请|帮我|麻烦|总结|概括|翻译|根据[以上下]|以下是|下面是|阅读|回答|列出|不要|(?:问题|要求|任务)[:：])"
    r"|[?？][\s\"”*)）]*\Z",
    re.I,
)
_LIST = re.compile(r"\s*(?:[-*•] |\d\d?[.)、])")
_OPENS_DOCUMENT = re.compile(r"\W{0,3}?(?:#|```|~~~|---|===|\"\"\"|[<|{\[])")


class Frame(NamedTuple):
    """The document is `text[start:stop]`. What stands before and after it is the instruction."""

    start: int
    stop: int

    def instruction(self, text: str) -> str:
        return f"{text[: self.start].strip()}\n{text[self.stop :].strip()}".strip()


def frame(text: str) -> Frame:
    """Paragraphs at either end that ask for something, with the lists that follow them."""
    reach = min(width_for(text, _LONGEST_INSTRUCTION), len(text) * 2 // 5)
    short = width_for(text, _SHORT)
    opening = _blocks(text[:reach], 0)
    closing = _blocks(text[len(text) - reach :], -1)[::-1]
    head, tail = _run(opening, short), _run(closing, short)
    # A list belongs to the request before it, so one at the document's own end is left there.
    while tail and not _ASKS.search(tail[-1]):
        tail.pop()
    if not head and not tail:
        # Worded in a way or a language not known here: a short paragraph at an end is likeliest.
        head, tail = (
            [
                block
                for block in side[:1]
                if len(block) <= short and not _OPENS_DOCUMENT.match(block)
            ]
            for side in (opening, closing)
        )
    return Frame(sum(map(len, head)), len(text) - sum(map(len, tail)))


def _blocks(edge: str, outer: int) -> list[str]:
    """The whole paragraphs at one end of a text; failing that its lines, or its sentences."""
    for boundary in _BOUNDARIES:
        cuts = [found.end() for found in boundary.finditer(edge.rstrip())]
        if cuts:
            cuts = [*cuts, len(edge)] if outer else [0, *cuts]
            blocks = [edge[start:stop] for start, stop in pairwise(cuts)]
            return _parted(blocks, outer)
    return []


def _parted(blocks: list[str], outer: int) -> list[str]:
    """A question on the line right below a document's last paragraph is a block of its own."""
    above, _, last = blocks[-1].rstrip().rpartition("\n")
    if (
        outer
        and len(above) > width_for(above, _SHORT)
        and not _ASKS.match(above)
        and _ASKS.search(last)
    ):
        return [*blocks[:-1], above + "\n", blocks[-1][len(above) + 1 :]]
    return blocks


def _run(blocks: Sequence[str], short: int) -> list[str]:
    """From the outside in, the blocks that read as one request."""
    run: list[str] = []
    listed, asked = 0, False
    for block in blocks:
        # A heading that asks is a document's, as in a list of frequent questions.
        asks = bool(_ASKS.search(block)) and not (block.startswith("#") and "?" in block and asked)
        if _LIST.match(block) or (asks and len(run) >= _MOST_PARAGRAPHS):
            listed += len(block)
            if listed > short * _LONGEST_LIST // _SHORT:
                break
        # Only the outermost may be a greeting or a word of thanks.
        elif not asks and (run or len(block) > short or _OPENS_DOCUMENT.match(block)):
            break
        asked |= asks
        run.append(block)
    return run if asked else []
