"""What a model answered, whatever its dialect."""

from typing import Literal

import msgspec

from proxy.core.conversation import ToolCall

Finish = Literal["stop", "tool_calls", "length", "refusal", "error", "unfinished", "unknown"]


class Usage(msgspec.Struct, frozen=True):
    """The provider's own counts. `input` includes tokens read from and written to its cache."""

    input: int
    output: int
    cache_read: int | None = None
    """None if the provider says nothing of a cache."""
    cache_write: int = 0
    cache_long_write: int | None = None
    """The part of `cache_write` that is kept longer than usual, if the provider says."""


class Answer(msgspec.Struct, frozen=True):
    body: bytes
    """The response's JSON. A stream is assembled into the form it would have had unstreamed."""
    finish: Finish
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    error: str = ""

    @property
    def said(self) -> str:
        """The text without the reasoning that local models put first. Some omit the opening tag."""
        text = self.text.rpartition("</think>")[2].strip()
        return "" if text.startswith("<think>") else text

    @property
    def whole(self) -> bool:
        """The model said all that it meant to, so the answer is safe to store and reuse."""
        return self.finish in ("stop", "tool_calls") and bool(self.text.strip() or self.calls)
