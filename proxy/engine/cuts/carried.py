"""All that goes past one cut: the messages that stay, and quotations of what still applies."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from proxy.core.memo import Memo
from proxy.core.plan import Place, Plan
from proxy.engine.cuts.pinned import pinned_before
from proxy.engine.cuts.standing import Standing, project_rules, system_messages, words_of_person
from proxy.engine.quoting import quoted
from proxy.text.shorten import shorten
from proxy.text.tokens import count_each

_STANDING = "From the program that runs this conversation, given earlier. It still applies."
_EARLIER = "What the user said earlier, verbatim, oldest first."
_SINCE = "What the user has said since, verbatim, oldest first."

# Shares of the history's room. The first is for all together, so that recent steps keep a place.
_MOST = 0.75
_ASIDES, _RULES, _INSTRUCTIONS, _NOTES = 0.3, 0.5, 0.1, 0.15
_WORDS = {"all": 0.5, "task": 0.25, "turn": 0.0}
_WRAPPER = 30


class Quotation(NamedTuple):
    place: Place
    section: str
    text: str
    tokens: int
    reason: str
    covers: tuple[int, int] = (0, 0)


class Carried(NamedTuple):
    pinned: dict[int, str]
    """The messages that stay, and why."""
    quotations: tuple[Quotation, ...]
    quoted: frozenset[int]
    """The messages whose speaker's words stand in those."""
    tokens: int
    losses: tuple[str, ...]


_NOTHING = Carried({}, (), frozenset(), 0, ())
_carried: Memo[tuple[object, ...], Carried] = Memo(
    1_000_000, lambda carried: 400 + sum(each.tokens for each in carried.quotations)
)


def carried_past(plan: Plan, start: int, room: int, also_kept: Collection[int] = ()) -> Carried:
    """What a cut at `start` would carry, when the whole history has `room` tokens.

    It depends on no later message but a late result, so it holds still until the next cut.
    """
    conversation = plan.conversation
    opens_turn = conversation.voices[start : start + 1] == "u"
    if conversation.is_plain_chat and opens_turn and plan.keeps_words != "all":
        return _NOTHING
    history = conversation.fingerprint(start + 1, conversation.lead), conversation.voices[:start]
    links = tuple([link for link in conversation.links if link[0] < start <= link[1]])
    terms = (room, plan.keeps_words, plan.tokenizer.name, conversation.has_tools, *also_kept)
    return _carried.fetch((history, links, terms), _Carrier(plan, start, room, also_kept).carry)


class _Carrier:
    """Shares out the room, in the order of promise 10: the person's words go last."""

    def __init__(self, plan: Plan, start: int, room: int, also_kept: Collection[int]) -> None:
        self._plan, self._start, self._room = plan, start, room
        self._kept = set(also_kept)
        self._spare = int(room * _MOST)
        self._losses: list[str] = []

    def carry(self) -> Carried:
        plan, conversation, start = self._plan, self._plan.conversation, self._start
        pinned = pinned_before(conversation, start, self._spare)
        self._kept.update(pinned.reasons)
        held = sum(conversation[at].tokens for at in pinned.reasons)
        self._spare -= held

        task = max(conversation.task_of(start), conversation.head)
        since = words_of_person(conversation, range(task + 1, start))
        asides = self._take(since, _ASIDES, "things that the user said during this turn")
        rules = self._take_rules()
        instructions, notes = system_messages(conversation, start, self._kept)
        instructions = self._take_instructions(instructions)
        words = self._take_earlier_words(task)
        notes = self._take([each for each in notes if each not in rules], _NOTES, "")
        standing = sorted(rules + notes, key=lambda each: each.message)

        quotations = [
            *self._instructions(instructions),
            *self._section("opening", "standing", _STANDING, standing, "rules and status"),
            *self._section("turn", "task", _EARLIER, words, "the user's earlier words"),
            *self._section("task", "since", _SINCE, asides, "the user's words in this turn"),
        ]
        held += sum(each.tokens + plan.insert_overhead(each.place) for each in quotations)
        spoken = frozenset(each.message for each in asides + words)
        losses = tuple(dict.fromkeys([*pinned.losses, *self._losses]))
        return Carried(pinned.reasons, tuple(quotations), spoken, held, losses)

    def _take_rules(self) -> list[Standing]:
        """A block that is too long for the room left keeps its two ends."""
        wanted = project_rules(self._plan.conversation, self._start)
        wanted = [each for each in wanted if each.message not in self._kept]
        room = min(int(self._room * _RULES), self._spare) - 2 * _WRAPPER
        fitted = {}
        for number, each in enumerate(sorted(wanted, key=lambda each: self._size(each.text))):
            text, most = each.text, max(room // (len(wanted) - number) - 2, 0)
            if self._size(text) > most:
                text = shorten(text, most, self._plan.tokenizer)
                self._losses.append("the client's rules did not fit whole, and were shortened")
            room -= self._size(text) + 2
            fitted[each] = each._replace(text=text)
        return self._take([fitted[each] for each in wanted], _RULES, "blocks of rules")

    def _take_instructions(self, instructions: list[Standing]) -> list[Standing]:
        conversation, start = self._plan.conversation, self._start
        # Those directly before the question were written for it, and are protected with it.
        current = len(conversation.voices[:start].rstrip("s"))
        own = [each for each in instructions if each.message >= current]
        longest = max((self._size(each.text) for each in instructions), default=0) + _WRAPPER
        share = min(max(_INSTRUCTIONS, longest / max(self._room, 1)), _RULES)
        older = self._take(instructions[len(own) :], share, "system messages from dropped turns")
        return older + own[::-1]

    def _take_earlier_words(self, task: int) -> list[Standing]:
        conversation, keeps = self._plan.conversation, self._plan.keeps_words
        # An agent's task is often spread over turns. A chat has steps of its own for this.
        if keeps == "turn" or (keeps == "task" and "t" not in conversation.voices[: self._start]):
            return []
        said = words_of_person(conversation, range(conversation.head, task))
        first_then_newest = [*said[-1:], *said[:-1]]
        loss = "old user messages" if keeps == "all" else ""
        return self._take(first_then_newest, _WORDS[keeps], loss)

    def _take(self, wanted: Iterable[Standing], share: float, what: str) -> list[Standing]:
        """Those that fit in this share, oldest first. If `what` names them, a loss is reported."""
        room = min(int(self._room * share), self._spare - _WRAPPER)
        taken, lost = list[Standing](), 0
        for each in wanted:
            if each.message in self._kept:
                continue
            if (size := self._size(each.text) + 2) <= room:
                room -= size
                self._spare -= size if taken else size + _WRAPPER
                taken.append(each)
            else:
                lost += 1
        if lost and what:
            self._losses.append(f"{what} that no longer fit: {lost}")
        return sorted(taken, key=lambda each: each.message)

    def _instructions(self, instructions: Sequence[Standing]) -> list[Quotation]:
        reason = "a system message still applies after its turn is cut"
        return [
            Quotation("system", "instruction", text, self._size(text), reason, (at, at + 1))
            for at, text in instructions
        ]

    def _section(
        self, place: Place, tag: str, intro: str, items: Sequence[Standing], what: str
    ) -> list[Quotation]:
        if not items:
            return []
        text = quoted(tag, intro, "\n\n".join(each.text for each in items))
        reason = f"{what} still apply after their messages are cut"
        return [Quotation(place, tag, text, self._plan.tokenizer.count(text), reason)]

    def _size(self, text: str) -> int:
        return count_each([text], self._plan.tokenizer)
