"""The contents of indexes between requests, and finding the one that a request can build on."""

from collections.abc import Sequence

from proxy.core.body import landmarks
from proxy.core.conversation import Message
from proxy.core.memo import HISTORIES, Memo
from proxy.core.model import Tokenizer
from proxy.core.outlines import outlines_of
from proxy.core.sequences import common_start
from proxy.retrieval.contents import Contents

_Key = tuple[str, int, bytes, bytes, bytes]
_RECENT = 32
"""An index that lacks up to this many messages is found even among many that start alike."""

_contents: Memo[_Key, Contents] = HISTORIES
_newest: Memo[tuple[str, bytes], _Key] = Memo(5000)
"""By landmark, the key of the contents that were kept last."""


def contents_of(messages: Sequence[Message], tokenizer: Tokenizer) -> Contents:
    """Built on whatever is in memory for messages that start as these do."""
    digests = [message.digest for message in outlines_of(messages)]
    found = contents = _nearest(digests, tokenizer) or Contents()
    if contents.digests == digests:
        return contents
    has_grown = _is_start_of(contents, digests)
    if not has_grown:
        contents = contents.shortened(messages[: common_start(contents.digests, digests)])
    if len(contents.digests) < len(digests):
        contents = contents.extended(messages, tokenizer)
    if has_grown and found.digests:
        # Left to age, the versions of one conversation's index would crowd out other conversations.
        _contents.discard(_key(found.digests, len(found.digests), tokenizer))
    keep(contents, tokenizer)
    return contents


def start_of(digests: list[bytes], tokenizer: Tokenizer) -> Contents | None:
    """The contents in memory for a start of these messages, if there are any."""
    found = _nearest(digests, tokenizer)
    return found if found and _is_start_of(found, digests) else None


def _nearest(digests: list[bytes], tokenizer: Tokenizer) -> Contents | None:
    """The contents in memory that start most like these messages. They may go on differently."""
    for count in range(len(digests), max(len(digests) - _RECENT, 0), -1):
        found = _contents.get(_key(digests, count, tokenizer))
        if found and _is_start_of(found, digests):
            return found
    for landmark in landmarks(digests):
        key = _newest.get((tokenizer.name, landmark))
        if key and (found := _contents.get(key)):
            return found
    return None


def keep(contents: Contents, tokenizer: Tokenizer) -> None:
    if digests := contents.digests:
        key = _key(digests, len(digests), tokenizer)
        _contents.put(key, contents)
        _newest.put((tokenizer.name, next(landmarks(digests))), key)


def _is_start_of(contents: Contents, digests: list[bytes]) -> bool:
    return contents.digests == digests[: len(contents.digests)]


def _key(digests: list[bytes], count: int, tokenizer: Tokenizer) -> _Key:
    """A sample is enough to look contents up, since what is found is checked in full."""
    return tokenizer.name, count, digests[0], digests[count // 2], digests[count - 1]
