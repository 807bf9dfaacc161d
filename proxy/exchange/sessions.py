"""Puts a session's kept history in front of a request, and adds the new turn to it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import msgspec

from proxy.core.answer import Answer
from proxy.core.body import Item
from proxy.core.errors import TooLarge
from proxy.core.threads import offload
from proxy.dialects.content import as_item
from proxy.dialects.pieces import MARKERS
from proxy.exchange.job import Job
from proxy.sources.histories import Histories, Thread

# A question, its answer and more after it: the client brings its own history.
_OWN_HISTORY = re.compile("u[^a]*a.*[ut]")
_CALL = re.compile(rb'"type"\s*:\s*"tool_use"')


class _Item(msgspec.Struct):
    """As much of an item as all dialects have in common."""

    role: object = None
    type: object = None
    tool_calls: object = None
    call_id: object = None


class Sessions:
    def __init__(self, histories: Histories, size_limit: int) -> None:
        self._histories = histories
        self._size_limit = size_limit

    async def restore(self, job: Job) -> None:
        """From here on, the job is as if its client had sent the whole conversation."""
        mode, dialect = job.selection.mode, job.inbound.dialect
        if mode.retention == "request" or job.selection.observe:
            return
        if not job.scope.session:
            job.warn("this mode keeps history only for requests with an X-Context-Session")
            return
        thread = Thread(job.scope, mode.id, dialect.name)
        opener = job.conversation.roles.lstrip("s")[:1]
        resumes = not _OWN_HISTORY.match(job.conversation.roles.lstrip("sat"))
        new = job.request.items
        if resumes and (kept := await asyncio.to_thread(self._histories.read, thread)):
            data = dialect.with_items(job.request, _joined(kept, new, opener))
            if len(data) > self._size_limit:
                raise TooLarge("The history of this session is over the limit (max_body_mb).")
            job.inbound = replace(job.inbound, data=data)
            job.request = await offload(len(data), partial(dialect.parse, data))
            read = partial(dialect.read, job.request, job.model)
            job.conversation = await offload(len(data), read)
            job.note("restored_messages", len(job.request.items) - len(new))

        async def keep(answer: Answer) -> None:
            if await job.forgotten():
                return
            turn = [
                *map(_unmarked, new),
                *(dialect.reply_items(answer) or [as_item("assistant", "[No answer.]")]),
            ]
            lifetime = mode.lifetime if mode.retention == "session" else None
            await asyncio.to_thread(
                self._histories.update,
                thread,
                lambda kept: _joined(kept, turn, opener) if resumes else turn,
                lifetime,
            )

        job.listeners.append(keep)


def _joined(kept: Sequence[Item], new: Sequence[Item], opener: str) -> list[Item]:
    """`opener` is the first letter of the role that the new turn opens with."""
    old_system, new_system = (list(takewhile(_is_system, items)) for items in (kept, new))
    history, turn = list(kept[len(old_system) :]), list(new[len(new_system) :])
    answer = list(takewhile(_is_reply, reversed(history)))
    calls_wait = any(map(_makes_call, answer))
    repeated = list(takewhile(_is_reply, turn)) if answer else []
    if any(map(_makes_call, repeated)):
        del history[len(history) - min(len(repeated), len(answer)) :]
    elif repeated or opener == "u":
        # An answer that the client repeats, or a fixed greeting, adds nothing.
        del turn[: len(repeated)]
        if calls_wait:
            history[-len(answer) :] = [as_item("assistant", "[A tool call was not carried out.]")]
    elif opener == "t" and not calls_wait and any(map(_makes_call, filter(_is_reply, history))):
        # The same results again: the client never got the answer to them.
        while not (_is_reply(history[-1]) and _makes_call(history[-1])):
            history.pop()
    return [*(new_system or old_system), *history, *turn]


def _unmarked(item: Item) -> Item:
    """Clients mark their newest message for the provider's cache, which allows only four marks."""
    if not any(marker.encode() in bytes(item) for marker in MARKERS):
        return item

    def without(value: object) -> object:
        if isinstance(value, list):
            return list(map(without, value))
        if not isinstance(value, dict):
            return value
        kept = {name: member for name, member in value.items() if name not in MARKERS}
        return kept | {name: without(kept[name]) for name in ("content", "output") if name in kept}

    return msgspec.json.encode(without(msgspec.json.decode(item)))


def _read(item: Item) -> _Item:
    return msgspec.json.decode(item, type=_Item)


def _is_system(item: Item) -> bool:
    return _read(item).role in ("system", "developer")


def _is_reply(item: Item) -> bool:
    read = _read(item)
    return read.role == "assistant" if read.role else not str(read.type).endswith("_output")


def _makes_call(item: Item) -> bool:
    read = _read(item)
    return bool(read.tool_calls or read.call_id or _CALL.search(bytes(item)))
