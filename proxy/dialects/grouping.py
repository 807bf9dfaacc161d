"""Grouping pieces into the engine's messages, and sharing a plan out among them again."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from proxy.core.body import Item, digest
from proxy.core.conversation import Conversation, Message, Pictures
from proxy.core.memo import Memo
from proxy.core.outlines import Outlined, outlines_of
from proxy.core.plan import Edit, Plan
from proxy.dialects.known_items import Stretch
from proxy.dialects.outlines import Texts
from proxy.dialects.pieces import ROLES, Piece
from proxy.text.forms import form_of

# These read the string of the pieces' kinds. The letters are explained at `pieces.Kind`.
_MESSAGE = re.compile(
    r"""
    [xk]*+                          # pieces with no role go with the message that follows:
    (?: [sutm]                      #   one piece that is a whole message,
      | (?:[xk]*+(?:a|rx?))++ )     #   or a run of the assistant's pieces and its reasoning
    (?:[xk]++$)?                    # at the end of the list, they go with the message before
    | [xk]+                         # and with no message at all, they make one
    """,
    re.VERBOSE,
)
# In a group chat, each character's line is a message, so that a run of them can be cut.
_WHOLE_WORDS = re.compile("(?<![ar])w(?=w)")
_NEEDS_GROUPING = re.compile("[rxkc]|aa")
# What a compaction endpoint returns, which has to be replayed whole.
_COMPACTED_OPENING = re.compile("[su]*c")

_merged: Memo[bytes, Message] = Memo(8_000_000, lambda message: 450 + 8 * message.tokens)


class Kept(NamedTuple):
    """A piece that a plan keeps."""

    position: int
    item: int
    message: int
    piece: Piece
    edit: Edit | None


class Regrouped(Conversation):
    """A conversation that knows which pieces of which items its messages are."""

    def __init__(
        self,
        items: Stretch,
        item_at: Callable[[int], Item],
        extra: int,
        terms: bytes,
        is_compaction: bool,
    ) -> None:
        self.readings = items.readings
        """The pieces of each item."""
        self.pieces = items.pieces
        self.item_at = item_at
        """Gives an item by its place, where a top-level system prompt comes first."""
        self._items: Sequence[int] = range(len(self.pieces))
        """The item that each piece is from."""
        if len(self.pieces) > len(self.readings):
            self._items = [item for item, reading in enumerate(self.readings) for _ in reading]
        outlines, kinds = [piece.message for piece in self.pieces], items.kinds
        texts = Texts(self.pieces, self._items, item_at)
        messages = Outlined(outlines, texts.__getitem__, range(len(outlines)))

        if "ww" in kinds:
            kinds = _WHOLE_WORDS.sub("m", kinds)
        self._kinds = kinds = kinds.replace("w", "a")
        self._starts: Sequence[int] = range(len(kinds) + 1)
        if _NEEDS_GROUPING.search(kinds):
            self._kinds = kinds = _with_compactions_settled(kinds)
            self._starts = [group.start() for group in _MESSAGE.finditer(kinds)] + [len(kinds)]
            extra += sum(outlines[standing.start()].tokens for standing in re.finditer("k", kinds))
            messages = _grouped(messages, kinds, self._starts, terms)
        super().__init__(messages, extra, is_compaction)

    @classmethod
    def of(cls, plan: Plan) -> Regrouped:
        return cast("Regrouped", plan.conversation)

    def kept(self, plan: Plan) -> list[Kept]:
        """What a plan keeps, in order, with each message's edit shared out among its pieces."""
        edits, starts, pieces, items = plan.edits(), self._starts, self.pieces, self._items
        kept = []
        for index in plan.kept:
            positions = range(starts[index], starts[index + 1])
            shares = dict(self._share(edits[index], positions)) if index in edits else {}
            kept += [Kept(at, items[at], index, pieces[at], shares.get(at)) for at in positions]
        if "k" not in self._kinds:
            return kept
        standing = [
            Kept(at, items[at], index, pieces[at], None)
            for index in plan.dropped
            for at in range(starts[index], starts[index + 1])
            if self._kinds[at] == "k"
        ]
        return sorted(kept + standing, key=lambda each: each.position)

    def _share(self, edit: Edit, positions: range) -> Iterator[tuple[int, Edit]]:
        spoken = [at for at in positions if self._kinds[at] in "suatm"]
        texts = edit.parts
        for at in spoken:
            message, own = self.pieces[at].message, None
            if texts is not None:
                count = len(message.parts) + len(edit.opens_pdfs)
                own, texts = texts[:count], texts[count:]
                # An item cannot be empty, and removing it could leave reasoning with no successor.
                if own and not any(own) and not (message.calls or edit.before):
                    own = ("…", *own[1:])
            before = edit.before if at == spoken[0] else ""
            after = edit.after if at == spoken[-1] else ""
            hides_pictures = edit.hides_pictures and message.pictures.number > 0
            share = Edit(before, own, after, hides_pictures, edit.opens_pdfs)
            if any(share):
                yield at, share


def _with_compactions_settled(kinds: str) -> str:
    if opening := _COMPACTED_OPENING.match(kinds) if kinds.count("c") == 1 else None:
        kinds = opening[0].replace("u", "k") + kinds[opening.end() :]
    return kinds.replace("c", "x", kinds.count("c") - 1).replace("c", "k")


def _grouped(
    pieces: Outlined[Message], kinds: str, starts: Sequence[int], terms: bytes
) -> Outlined[Message]:
    """One message for the pieces from each start up to the next."""
    merged = {
        start: _merge(pieces[start:stop], kinds[start:stop], terms)
        for start, stop in pairwise(starts)
        if stop - start > 1 or kinds[start] == "k"
    }
    outlines = [merged.get(start) or pieces.outlines[start] for start in starts[:-1]]
    return Outlined(
        outlines, lambda at: merged.get(starts[at]) or pieces[starts[at]], range(len(outlines))
    )


def _merge(members: Sequence[Message], kinds: str, terms: bytes) -> Message:
    names = b"".join([member.digest for member in outlines_of(members)])
    key = b"%b %b %b" % (names, kinds.encode(), terms)
    if known := _merged.get(key):
        return known
    # Standing pieces are counted with the tools, as they outlive the message.
    counted = [member for member, kind in zip(members, kinds, strict=True) if kind != "k"]
    spoken = [member for member, kind in zip(members, kinds, strict=True) if kind in ROLES]
    tokens = sum(member.tokens for member in counted)
    role = spoken[0].role if spoken else "user"
    parts = _joined(member.parts for member in spoken)
    calls = _joined(member.calls for member in spoken)
    form, blocks = (
        (spoken[0].form, spoken[0].blocks) if len(spoken) == 1 else form_of(role, parts, calls)
    )
    message = Message(
        role=role,
        parts=parts,
        digest=digest(names),
        tokens=tokens,
        overhead=tokens - sum(member.tokens - member.overhead for member in spoken),
        calls=calls,
        call_id=spoken[0].call_id if spoken else "",
        media=_joined(member.media for member in members),
        form=form,
        blocks=blocks,
        pictures=spoken[0].pictures if spoken else Pictures(),
        document=spoken[0].document if spoken else None,
        ids=_joined(member.ids for member in members),
        refers_to=_joined(member.refers_to for member in members),
        loads_tools=any(member.loads_tools for member in members),
        from_agent=any(member.from_agent for member in members),
    )
    if len(spoken) == 1 and (pdfs := spoken[0].pdfs):
        opened = [(pdfs.as_text or each) if each is spoken[0] else each for each in members]
        as_text = _merge(opened, kinds, terms) if pdfs.as_text else None
        message = replace(message, pdfs=pdfs._replace(as_text=as_text))
    return _merged.put(key, message)


def _joined(tuples: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(chain.from_iterable(tuples))
