"""Counts of the texts that sources offer again on every request."""

from proxy.core.body import digest
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer

_sizes: Memo[tuple[bytes, str], int] = Memo(100_000)


def size_of(text: str, tokenizer: Tokenizer) -> int:
    """With the line break that follows it, and any escaping that quoting may add."""
    key = (digest(text.encode(errors="replace")), tokenizer.name)
    return _sizes.get(key) or _sizes.put(key, tokenizer.count(text) + 2 + 3 * text.count("</"))
