"""Kept sessions: a history that the proxy holds, and the turn that a request adds to it."""

import re
from collections.abc import Sequence

import msgspec

from proxy.core.answer import Answer
from proxy.core.body import Item
from proxy.core.conversation import Conversation
from proxy.core.protocols import Dialect
from proxy.dialects.content import as_item
from proxy.dialects.histories import joined, without_cache_markers
from proxy.sources.histories import Histories, Thread

# A question, its answer and more after it: the client brings its own history.
_OWN_HISTORY = re.compile("u[^a]*a.*[ut]")


class SessionTurn(msgspec.Struct, frozen=True):
    """The items that one request brings to a kept session."""

    thread: Thread
    items: Sequence[Item]
    opener: str
    """The first letter of the role that they open with."""
    resumes: bool
    """They follow the kept history. Otherwise they replace it."""
    lifetime: float | None

    @classmethod
    def of(
        cls, thread: Thread, items: Sequence[Item], read: Conversation, lifetime: float | None
    ) -> SessionTurn:
        resumes = not _OWN_HISTORY.match(read.roles.lstrip("sat"))
        return cls(thread, items, read.roles.lstrip("s")[:1], resumes, lifetime)

    def whole_history(self, histories: Histories) -> list[Item]:
        """The kept history with this turn, or nothing if there is none to restore. This blocks."""
        kept = histories.read(self.thread) if self.resumes else []
        return joined(kept, self.items, self.opener) if kept else []

    def keep(self, histories: Histories, dialect: Dialect, answer: Answer) -> None:
        """Add this turn and its answer to the history. This blocks."""
        reply = dialect.reply_items(answer) or [as_item("assistant", "[No answer.]")]
        turn = [*map(without_cache_markers, self.items), *reply]
        histories.update(
            self.thread,
            lambda kept: joined(kept, turn, self.opener) if self.resumes else turn,
            self.lifetime,
        )
