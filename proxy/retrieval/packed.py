"""Passages as they are kept between requests: a few bytes each, without their text."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from proxy.core.conversation import Message
from proxy.core.transcript import full_text
from proxy.retrieval.reading import Passage

_write, _read = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Passage).decode


class Packed(msgspec.Struct, frozen=True):
    """Passage `n` is `data[starts[n] : starts[n + 1]]`."""

    data: bytes = b""
    starts: NDArray[Any] = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def extended(self, passages: Sequence[Passage]) -> Packed:
        # Of its text, each keeps only what lies past its span in the message.
        new = [_write(replace(each, text=each.text[each.stop - each.start :])) for each in passages]
        starts = list(accumulate(map(len, new), initial=len(self.data)))
        return Packed(b"".join([self.data, *new]), np.concatenate([self.starts[:-1], starts]))

    def before(self, passage: int) -> Packed:
        return Packed(self.data[: self.starts[passage]], self.starts[: passage + 1])

    def without_text(self, at: int) -> Passage:
        """A passage, for its other fields."""
        return _read(self.data[self.starts.item(at) : self.starts.item(at + 1)])

    def with_text(self, at: int, messages: Sequence[Message]) -> Passage:
        """A passage as it was, given the messages that were indexed."""
        passage = self.without_text(at)
        message = messages[passage.source]
        whole = full_text(message) if message.calls else message.text
        return replace(passage, text=whole[passage.start : passage.stop] + passage.text)
