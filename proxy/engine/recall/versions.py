"""Finding the newest version of some code or a draft that the conversation went on to revise."""

import re

from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo

_SMALLEST = 60
"""In tokens. Less is a remark, and not a piece of work."""
_PROBES, _FIRST_PROBES, _FEWEST_PHRASES = 30, 6, 8
_KEPT = 0.4
"""A revision still has this share of the last version's phrases."""
_CODE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.M | re.S)
_PHRASE = re.compile(r"[^\W\d]{3,}\W{1,9}\w+\W{1,9}\w+|[\u3040-\u9fff]{5}")

_versions: Memo[bytes, tuple[int, ...]] = Memo(5000, len, scales=False)


def versions_from(conversation: Conversation, first: int, stop: int) -> list[int]:
    """This message, if it holds a piece of work, and each revision of that before `stop`."""
    if conversation[first].tokens < _SMALLEST:
        return []

    def follow() -> tuple[int, ...]:
        found = [first]
        while (newer := _revision(conversation, found[-1], stop)) > found[-1]:
            found.append(newer)
        return tuple(at - first for at in found)

    return [first + n for n in _versions.fetch(conversation.fingerprint(stop, first), follow)]


def has_code(message: Message) -> bool:
    return "```" in message.text and _CODE.search(message.text) is not None


def _revision(conversation: Conversation, old: int, stop: int) -> int:
    """The next message that repeats much of this one, or this one if none does."""
    message = conversation[old]
    work = "\n".join(_CODE.findall(message.own_words)) or message.own_words
    phrases = list(dict.fromkeys(_PHRASE.findall(work)))
    if len(phrases) < _FEWEST_PHRASES:
        return old
    probes = phrases[:: len(phrases) // _PROBES + 1]
    # Most messages have none of them, and long phrases are the quickest to look for.
    few = sorted(probes, key=len)[-_FIRST_PROBES:]
    shortest = len(work) / 2
    for at, later in enumerate(conversation.messages[old + 1 : stop], old + 1):
        text = later.text
        # A message that only quotes a part is no new version.
        if len(text) < shortest or conversation.voices[at] not in "au":
            continue
        if not any(map(text.__contains__, few)):
            continue
        if sum(probe in text for probe in probes) >= _KEPT * len(probes):
            return at
    return old
