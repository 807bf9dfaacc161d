"""Puts a session's kept history in front of a request, and adds the new turn to it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import msgspec

from proxy.core.answer import Answer
from proxy.core.body import Item
from proxy.core.errors import TooLarge
from proxy.exchange.job import Job
from proxy.exchange.offload import offload
from proxy.sources.histories import Histories, Thread


class _Speaker(msgspec.Struct):
    role: object = None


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
        # A request with an answer in it brings its own history, which replaces the kept one.
        resumes = "a" not in job.conversation.roles
        new = job.request.items
        if resumes and (kept := await asyncio.to_thread(self._histories.read, thread)):
            data = dialect.with_items(job.request, _joined(kept, new))
            if len(data) > self._size_limit:
                raise TooLarge("The history of this session is over the limit (max_body_mb).")
            job.inbound = replace(job.inbound, data=data)
            job.request = await offload(len(data), partial(dialect.parse, data))
            read = partial(dialect.read, job.request, job.model)
            job.conversation = await offload(len(data), read)
            job.note("restored_messages", len(job.request.items) - len(new))

        async def keep(answer: Answer) -> None:
            turn = [*new, *dialect.reply_items(answer)]
            lifetime = mode.lifetime if mode.retention == "session" else None
            await asyncio.to_thread(
                self._histories.update,
                thread,
                lambda kept: _joined(kept, turn) if resumes else turn,
                lifetime,
            )

        job.listeners.append(keep)


def _joined(kept: Sequence[Item], new: Sequence[Item]) -> list[Item]:
    """A system prompt that comes with the new turn replaces the kept one."""
    old_system, new_system = (list(takewhile(_is_system, items)) for items in (kept, new))
    return [*(new_system or old_system), *kept[len(old_system) :], *new[len(new_system) :]]


def _is_system(item: Item) -> bool:
    return msgspec.json.decode(item, type=_Speaker).role in ("system", "developer")
