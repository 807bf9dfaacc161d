"""A plan: the decisions that turn a conversation into a prompt, each with its reason."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.model import Tokenizer

Place = Literal["system", "opening", "turn", "task", "question"]
"""Where added text is merged in:

system    after the system prompt; for operators' text only
opening   before the first user message of the history
turn      before the message that set the task of the steps that are kept
task      after that message
question  before the question

The last may change on every turn. The others hold still between cuts.
"""

CARRIED = frozenset({"instruction", "standing", "task", "since"})
"""The sections of what still applies after its message is cut. They need no reserve."""

PDF = "pdf"
"""The section of a decision to read a message's PDFs as text. Later ones go by that text."""

SEAM = "\n\n"
"""Stands between added text and its neighbour."""
_INNERMOST_FIRST: tuple[Place, ...] = ("system", "task", "question", "turn", "opening")
_SEAM_TOKENS = 2
_PICTURE_LABEL_TOKENS = 12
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

    @property
    def is_note(self) -> bool:
        """It says why the request as a whole is treated as it is."""
        return self.action == "keep" and bool(self.section)


class Edit(NamedTuple):
    """All that a plan does to one kept message."""

    before: str = ""
    parts: tuple[str, ...] | None = None
    after: str = ""
    hides_pictures: bool = False
    opens_pdfs: tuple[int, ...] = ()
    """Which of its PDFs become parts of text. `parts` has an entry for each."""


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
    steady_reserve: int = 0
    """The part of a varying reserve that is there on every turn until the next cut."""
    keeps_words: Literal["all", "task", "turn"] = "task"
    """Which of the person's words a cut carries: all, an agent's task, or this turn's alone."""
    carried_to: int = 0
    """What still applies has been carried for the messages before this one."""
    quoted: frozenset[int] = frozenset()
    """The dropped messages whose words are quoted in full."""
    losses: tuple[str, ...] = ()
    """What the newest cut had no room to carry."""
    without_pictures: frozenset[int] = frozenset()
    """The messages whose pictures give way to labels."""
    opened_pdfs: Mapping[int, tuple[int, ...]] = {}
    """By message, the PDFs that are read as text. `conversation` shows them so."""
    max_output: int | None = None
    """The request's output limit, if it has to be lowered."""
    marks_cache: bool = False
    """Cache breakpoints are added even if nothing else changes."""

    @classmethod
    def untouched(cls, conversation: Conversation, tokenizer: Tokenizer) -> Plan:
        return cls(conversation, tokenizer, tuple(range(len(conversation))), conversation.tokens)

    @property
    def changes_anything(self) -> bool:
        changes_fields = self.marks_cache or self.max_output is not None
        changes_messages = any(decision.action != "keep" for decision in self.decisions)
        return changes_fields or changes_messages or bool(self.opened_pdfs)

    @property
    def inserts(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.action == "insert"]

    @property
    def dropped(self) -> list[int]:
        return sorted(set(range(len(self.conversation))).difference(self.kept))

    @property
    def start(self) -> int:
        """Where the messages begin that are all kept, up to the end."""
        kept, count = self.kept, len(self.conversation)
        gaps = bisect_left(range(len(kept)), count - len(kept), key=lambda at: kept[at] - at)
        return max(kept[gaps], self.conversation.lead) if gaps < len(kept) else count

    def keeps(self, index: int) -> bool:
        at = bisect_left(self.kept, index)
        return at < len(self.kept) and self.kept[at] == index

    def is_whole(self, index: int) -> bool:
        return self.keeps(index) and index not in self.replaced

    def host(self, place: Place) -> int:
        """The message that text for this place is merged into."""
        conversation = self.conversation
        if place == "system":
            return conversation.lead - 1
        if place == "question":
            return conversation.question
        task = conversation.task_of(min(self.start, len(conversation) - 1))
        if place != "opening" and self.keeps(task):
            return task
        users = (at for at in self.kept if conversation.voices[at] in "unp")
        first = next(users, conversation.question)
        if first < conversation.head <= task:
            return next((at for at in users if at >= conversation.head), task)
        return first

    def parts(self, index: int) -> tuple[str, ...]:
        """A message's text as it now stands."""
        return (self.replaced.get(index) or self.conversation[index]).parts

    def size(self, index: int) -> int:
        return (self.replaced.get(index) or self.conversation.outlines[index]).tokens

    def added(self, place: Place) -> str:
        here = [insert for insert in self.inserts if insert.place == place]
        # What a cut carried is older than what later steps wrote, but the mode's prompt is first.
        here.sort(key=lambda insert: (insert.section in CARRIED) == (place == "system"))
        return SEAM.join(insert.parts[0] for insert in here)

    def edits(self) -> dict[int, Edit]:
        """Replacements and inserts by message. With no system message, a dialect makes one."""
        edits = {index: Edit(parts=decision.parts) for index, decision in self.replaced.items()}
        for index, pdfs in self.opened_pdfs.items():
            edits[index] = Edit(parts=self.parts(index), opens_pdfs=pdfs)
        for index in self.without_pictures:
            edits[index] = edits.get(index, Edit())._replace(hides_pictures=True)
        places = {insert.place for insert in self.inserts}
        for place in _INNERMOST_FIRST:
            if place not in places or (index := self.host(place)) < 0:
                continue
            edit, text = edits.get(index, Edit()), self.added(place)
            if place in ("system", "task"):
                edits[index] = edit._replace(after=text)
            else:
                edits[index] = edit._replace(before=SEAM.join(filter(None, (text, edit.before))))
        return edits

    def keep(self, start: int, stop: int, reason: str) -> Plan:
        """Give the reason why messages stay."""
        if start >= stop:
            return self
        tokens = sum(map(self.size, range(start, stop)))
        return self._with(Decision("keep", reason, start, stop, tokens))

    def drop(self, start: int, stop: int, reason: str) -> Plan:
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
    ) -> Plan:
        """Replace a kept message's text, part for part. An empty part is removed.

        `tokens` is the size of the new text, for a caller that knows it already.
        """
        size = sum(map(self.tokenizer.count, parts)) if tokens is None else tokens
        size += self.conversation.outlines[index].overhead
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
    ) -> Plan:
        """Add text. It costs its own tokens and `insert_overhead(place)`."""
        size = self.tokenizer.count(text) if tokens is None else tokens
        size += self.insert_overhead(place)
        decision = Decision("insert", reason, *covers, size, (text,), place, section, quotes)
        return self._with(decision, tokens=self.tokens + size)

    @property
    def reserve_left(self) -> int:
        opening = [each for each in self.inserts if each.place == "opening"]
        return self.reserve - sum(each.tokens for each in opening if each.section not in CARRIED)

    def insert_overhead(self, place: Place) -> int:
        opens_message = place == "system" and not self.conversation.lead
        return _SEAM_TOKENS + (_SYSTEM_MESSAGE_TOKENS if opens_message else 0)

    def hide_pictures(self, index: int, reason: str) -> Plan:
        """Put labels in place of a kept message's pictures. Its text must be final."""
        pictures = self.conversation[index].pictures
        saved = pictures.tokens - pictures.number * _PICTURE_LABEL_TOKENS
        size = self.size(index) - saved
        decision = Decision("replace", reason, index, index + 1, size, self.parts(index))
        hidden = self.without_pictures | {index}
        return self._with(decision, without_pictures=hidden, tokens=self.tokens - saved)

    def open_pdfs(self, indices: Sequence[int], reason: str) -> Plan:
        """Read the PDFs of these kept and unchanged messages as text, from here on."""
        before, after = self.conversation, self.conversation.with_pdfs_as_text(indices)
        opened = {at: pdfs.readable for at in indices if (pdfs := before[at].pdfs)}
        kept = [
            Decision("keep", reason, at, at + 1, after[at].tokens, section=PDF) for at in opened
        ]
        return replace(
            self,
            conversation=after,
            decisions=(*self.decisions, *kept),
            opened_pdfs={**self.opened_pdfs, **opened},
            tokens=self.tokens - before.tokens + after.tokens,
        )

    def leave_out(self, section: str, tokens: int, reason: str) -> Plan:
        """Give the reason why something that the proxy holds is not sent."""
        return self._with(Decision("drop", reason, tokens=tokens, section=section))

    def withdraw(self, insert: Decision, reason: str) -> Plan:
        """Take an insert back."""
        others = tuple(decision for decision in self.decisions if decision is not insert)
        without = replace(self, decisions=others, tokens=self.tokens - insert.tokens)
        return without.leave_out(insert.section, insert.tokens, reason)

    def without_carried(self) -> Plan:
        """Take back what an earlier cut carried, as a later one carries its own."""
        carried = [each for each in self.inserts if each.section in CARRIED]
        if not carried:
            return self
        others = tuple(each for each in self.decisions if each not in carried)
        freed = sum(each.tokens for each in carried)
        return replace(self, decisions=others, tokens=self.tokens - freed)

    def lower_output(self, tokens: int, reason: str) -> Plan:
        return replace(self.note("output", reason), max_output=tokens).warn(reason)

    def note(self, subject: str, reason: str) -> Plan:
        """Record why the request as a whole is treated as it is."""
        return self._with(Decision("keep", reason, section=subject))

    def warn(self, warning: str) -> Plan:
        return replace(self, warnings=(*self.warnings, warning))

    def needing(self, need: Need) -> Plan:
        """Ask for something. The plan must still be fit to send without it."""
        return replace(self, needs=(*self.needs, need))

    def _with(self, decision: Decision, **outcome: object) -> Plan:
        return replace(self, decisions=(*self.decisions, decision), **outcome)
