"""A plan: the decisions that turn a conversation into a prompt, each with its reason."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.model import Tokenizer

Place = Literal["system", "opening", "task", "question"]
"""Where added text is merged in: after the system prompt (operators' text only), before the
first user message or after it as a `task` (these hold still between cuts), or before the newest
user message (this may change on every turn)."""

SEAM = "\n\n"
"""Stands between added text and its neighbour."""
_SEAM_TOKENS = 2
_SYSTEM_MESSAGE_TOKENS = 4


class Quote(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Characters of a message's text that a decision carries into the prompt."""

    message: int
    start: int
    stop: int
    score: float = 0.0


class Decision(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One decision. Where two cover the same message, the later one stands."""

    action: Literal["keep", "drop", "replace", "insert"]
    reason: str
    start: int = 0
    stop: int = 0
    """The messages it covers. For an insert, those that its text stands in for, if any."""
    tokens: int = 0
    """The size of what is kept, dropped or newly written."""
    parts: tuple[str, ...] = ()
    """The new text of a replace or an insert."""
    place: Place | None = None
    section: str = ""
    """What an insert is, such as `summary` or `recall`."""
    quotes: tuple[Quote, ...] = ()


class Edit(NamedTuple):
    """All that a plan does to one kept message."""

    before: str = ""
    parts: tuple[str, ...] | None = None
    after: str = ""


@dataclass(frozen=True, slots=True)
class Need:
    """Something that a step lacks and cannot fetch. Each kind is a subclass with a supplier."""

    key: str


class Plan(msgspec.Struct, frozen=True):
    """Decisions so far, and their outcome. Each method returns a new plan."""

    conversation: Conversation
    tokenizer: Tokenizer
    kept: tuple[int, ...]
    tokens: int
    """The size of the prompt that this plan renders to."""
    decisions: tuple[Decision, ...] = ()
    replaced: Mapping[int, Decision] = {}
    warnings: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    cuts: tuple[int, ...] = ()
    """Each place where the history has been cut so far, oldest first."""
    next_cut: int | None = None
    """Where the next cut will fall, once it is near."""
    irreducible: bool = False
    """The mode counts all that is kept as protected, so the final check may drop none of it."""
    reserve: int = 0
    """Room that the cut left for text that stands in for what it dropped."""

    @classmethod
    def untouched(cls, conversation: Conversation, tokenizer: Tokenizer) -> "Plan":
        return cls(conversation, tokenizer, tuple(range(len(conversation))), conversation.tokens)

    @property
    def changes_anything(self) -> bool:
        return any(decision.action != "keep" for decision in self.decisions)

    @property
    def inserts(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.action == "insert"]

    @property
    def dropped(self) -> list[int]:
        return sorted(set(range(len(self.conversation))).difference(self.kept))

    def parts(self, index: int) -> tuple[str, ...]:
        """A message's text as it now stands."""
        return (self.replaced.get(index) or self.conversation[index]).parts

    def size(self, index: int) -> int:
        return (self.replaced.get(index) or self.conversation[index]).tokens

    def added(self, place: Place) -> str:
        return SEAM.join(insert.parts[0] for insert in self.inserts if insert.place == place)

    def edits(self) -> dict[int, Edit]:
        """Replacements and inserts by message. With no system message, a dialect makes one."""
        conversation = self.conversation
        edits = {index: Edit(parts=decision.parts) for index, decision in self.replaced.items()}
        if conversation.lead and (text := self.added("system")):
            last = conversation.lead - 1
            edits[last] = edits.get(last, Edit())._replace(after=text)
        first = next((n for n in self.kept if conversation.roles[n] == "u"), conversation.question)
        places: tuple[tuple[Place, int], ...] = (
            ("question", conversation.question),
            ("opening", first),
        )
        for place, index in places:
            if text := self.added(place):
                edit = edits.get(index, Edit())
                edits[index] = edit._replace(before=SEAM.join(filter(None, (text, edit.before))))
        if text := self.added("task"):
            edits[first] = edits.get(first, Edit())._replace(after=text)
        return edits

    def keep(self, start: int, stop: int, reason: str) -> "Plan":
        """Give the reason why messages stay."""
        if start >= stop:
            return self
        tokens = sum(map(self.size, range(start, stop)))
        return self._with(Decision("keep", reason, start, stop, tokens))

    def drop(self, start: int, stop: int, reason: str) -> "Plan":
        first, last = bisect_left(self.kept, start), bisect_left(self.kept, stop)
        if first >= last:
            return self
        if last - first == stop - start and not self.replaced:
            freed = self.conversation.size(start, stop)
        else:
            freed = sum(map(self.size, self.kept[first:last]))
        return self._with(
            Decision("drop", reason, self.kept[first], self.kept[last - 1] + 1, freed),
            kept=self.kept[:first] + self.kept[last:],
            tokens=self.tokens - freed,
        )

    def rewrite(
        self,
        index: int,
        parts: tuple[str, ...],
        reason: str,
        *,
        tokens: int | None = None,
        quotes: tuple[Quote, ...] = (),
    ) -> "Plan":
        """Replace a kept message's text, part for part. An empty part is removed.

        `tokens` is the size of the new text, for a caller that knows it already.
        """
        size = sum(map(self.tokenizer.count, parts)) if tokens is None else tokens
        size += self.conversation[index].overhead
        decision = Decision("replace", reason, index, index + 1, size, parts, quotes=quotes)
        return self._with(
            decision,
            replaced={**self.replaced, index: decision},
            tokens=self.tokens - self.size(index) + size,
        )

    def insert(
        self,
        place: Place,
        section: str,
        text: str,
        reason: str,
        *,
        tokens: int | None = None,
        covers: tuple[int, int] = (0, 0),
        quotes: tuple[Quote, ...] = (),
    ) -> "Plan":
        """Add text. It costs its own tokens and `insert_overhead(place)`."""
        size = self.tokenizer.count(text) if tokens is None else tokens
        size += self.insert_overhead(place)
        decision = Decision("insert", reason, *covers, size, (text,), place, section, quotes)
        return self._with(decision, tokens=self.tokens + size)

    @property
    def reserve_left(self) -> int:
        return self.reserve - sum(each.tokens for each in self.inserts if each.place == "opening")

    def insert_overhead(self, place: Place) -> int:
        opens_message = place == "system" and not self.conversation.lead
        return _SEAM_TOKENS + _SYSTEM_MESSAGE_TOKENS * opens_message

    def leave_out(self, section: str, tokens: int, reason: str) -> "Plan":
        """Give the reason why something that the proxy holds is not sent."""
        return self._with(Decision("drop", reason, tokens=tokens, section=section))

    def withdraw(self, insert: Decision, reason: str) -> "Plan":
        """Take an insert back."""
        others = tuple(decision for decision in self.decisions if decision is not insert)
        without = replace(self, decisions=others, tokens=self.tokens - insert.tokens)
        return without.leave_out(insert.section, insert.tokens, reason)

    def warn(self, warning: str) -> "Plan":
        return replace(self, warnings=(*self.warnings, warning))

    def needing(self, need: Need) -> "Plan":
        """Ask for something. The plan must still be fit to send without it."""
        return replace(self, needs=(*self.needs, need))

    def _with(self, decision: Decision, **outcome: object) -> "Plan":
        return replace(self, decisions=(*self.decisions, decision), **outcome)
