"""The tokens that the parts of a record draw on, one after another."""

from collections.abc import Iterable

from proxy.core.memo import Memo
from proxy.core.model import Tokenizer

_sizes: Memo[tuple[str, str], int] = Memo(600_000, lambda tokens: 10 + tokens)


class Purse:
    def __init__(self, tokens: int, tokenizer: Tokenizer) -> None:
        self.left = tokens
        self.tokenizer = tokenizer
        self.losses: list[str] = []
        """What the agent needs, and there was no room for."""

    def first_of(self, texts: Iterable[str], most: int) -> list[str]:
        """Pay for the first of these texts, up to `most` tokens."""
        taken, floor = [], max(self.left - most, 0)
        for text in texts:
            if self.left - (size := self._size(text)) < floor:
                break
            self.left -= size
            taken.append(text)
        return taken

    def whole(self, text: str) -> str:
        """Pay for a text and give it back, or give nothing if it is too large."""
        return text if self.first_of([f"{text}\n"], self.left) else ""

    def titled(self, title: str, text: str) -> str:
        """Put a title over a text that has been paid for."""
        if not text:
            return ""
        self.left -= self._size(title) + 1
        return title + text

    def _size(self, text: str) -> int:
        key = (text, self.tokenizer.name)
        return _sizes.get(key) or _sizes.put(key, self.tokenizer.count(f" {text}"))
