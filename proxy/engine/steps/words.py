"""The `words` step: the person's own words stay in the prompt after their turns are cut."""

import re
from typing import Annotated, NamedTuple

from msgspec.structs import replace
from pydantic import Field

from proxy.core.body import landmarks
from proxy.core.memo import Memo
from proxy.core.options import Tokens
from proxy.core.plan import Plan, Quote
from proxy.core.voices import PERSON
from proxy.engine.own_words import own_words_in
from proxy.engine.quoting import quoted
from proxy.engine.scene import Scene
from proxy.engine.step import Step
from proxy.text.lasting import ESSENTIAL, NOTABLE, WORDED_AS_ESSENTIAL
from proxy.text.tokens import count_each

_INTRO = (
    "What the user said earlier in this conversation, verbatim, oldest first. "
    "Those requests were answered. Their facts and rules still hold, unless changed later."
)
_ENTRY = re.compile(r"(?:.+\n*|\n+)(?:(?!- ).+\n*)*")
"""A line, and those after it up to the next that opens with a dash."""
_WRAPPER = 45
_LEAST_SHARE = 0.25
_SMALL, _TINY = 1.3, 0.8


class _Words(NamedTuple):
    text: str
    tokens: int
    quotes: tuple[Quote, ...]
    left_out: int
    lost_essential: bool
    whole: frozenset[int]
    """The messages that are quoted in full."""


class _Section(NamedTuple):
    cut: tuple[bytes, frozenset[int]]
    """What it was written for: the history before the cut, and what other steps quote of that."""
    words: _Words


_sections: Memo[tuple[object, ...], _Section] = Memo(600_000, lambda each: 50 + each.words.tokens)
"""The newest of each history, by its landmark."""


class WordsStep(Step):
    """Quote what the person said in the dropped turns, in the part that providers cache."""

    name = "words"
    needs_reserve = True

    max_tokens: Tokens = 12_000
    """The section's greatest size."""
    leave: Annotated[int, Field(ge=0)] = 2600
    """Later steps get this many tokens of the reserve, or three quarters of a small one."""
    essentials_only: bool = False
    """Quote only instructions for the rest of the chat, and needs such as an allergy."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        if not plan.cuts:
            return plan
        steady = plan.steady_reserve or plan.reserve_left
        room = min(max(steady - self.leave, int(steady * _LEAST_SHARE)), self.max_tokens)
        while room > max(plan.reserve_left, 0):  # beside a long question
            room //= 2
        # In a small room, the question's own evidence is worth more than any fact.
        least = NOTABLE if steady < self.leave * _SMALL else 0.0
        if self.essentials_only or steady < self.leave * _TINY:
            least = ESSENTIAL
        section = _section(plan, room, least)
        if section.lost_essential:
            plan = plan.warn("not all of the user's standing instructions fit")
        if not section.quotes:
            return plan
        reason = "all that the user said in the dropped turns"
        if section.left_out or least:
            reason = f"the user's instructions, facts and decisions first, in {room} tokens"
        plan = plan.insert(
            "opening", "words", section.text, reason, tokens=section.tokens, quotes=section.quotes
        )
        return replace(plan, quoted=plan.quoted | section.whole)


def _section(plan: Plan, room: int, least: float) -> _Words:
    """It is written once for each cut, and takes the place of the last cut's."""
    conversation, stop = plan.conversation, plan.cuts[-1] + 1
    landmark = next(landmarks(conversation.digests[conversation.lead : stop]), b"")
    key = landmark, room, least, plan.tokenizer.name
    cut = conversation.fingerprint(stop, conversation.lead), plan.quoted
    section = _sections.get(key)
    if section is None or section.cut != cut:
        section = _sections.put(key, _Section(cut, _write(plan, room, least)))
    return section.words


def _write(plan: Plan, room: int, least: float) -> _Words:
    conversation, tokenizer = plan.conversation, plan.tokenizer
    spoken = PERSON.finditer(conversation.voices, conversation.head, plan.cuts[-1])
    present = plan.quoted.union(plan.kept)
    among = [at for at in map(re.Match.start, spoken) if at not in present]
    allowed = room - _WRAPPER
    while True:
        words = own_words_in(conversation, among, allowed, least, tokenizer)
        text = quoted("said", _INTRO, words.text)
        # A token ends with its line, and most lines stood in the last cut's section too.
        tokens = count_each(_ENTRY.findall(text), tokenizer)
        if tokens + plan.insert_overhead("opening") <= room or not words.quotes:
            break
        allowed = allowed * room // tokens - 10
    whole = frozenset(
        quote.message
        for quote in words.quotes
        if quote.stop - quote.start >= len(conversation[quote.message].text.strip())
    )
    lost_essential = words.best_left_out >= WORDED_AS_ESSENTIAL
    return _Words(text, tokens, words.quotes, words.left_out, lost_essential, whole)
