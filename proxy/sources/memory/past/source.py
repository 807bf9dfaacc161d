"""`remember` as a source: it holds each answered turn, and offers those of other conversations."""

import time
from collections.abc import Sequence
from functools import partial

from proxy.core.answer import Answer
from proxy.core.material import Material
from proxy.core.protocols import RequestContext
from proxy.core.threads import SMALL, offload
from proxy.sources.memory.past.shortlist import Shortlist, Shortlister
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.past.turns import Turn, turns_of
from proxy.stores.database import Database
from proxy.stores.deadline import in_time

_EDGE = 1000


class PastSource:
    def __init__(self, database: Database, keep_days: float | None) -> None:
        self._database, self._keep_days = database, keep_days

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        if not context.scope.user:
            context.warn("`remember` needs a user: send X-Context-User, or `user` in the body")
            return ()
        turns = await _on_thread(context, "")
        shortlist = await in_time(self._shortlist, context, turns)
        if not (shortlist.searched or shortlist.personal):
            return ()
        return await offload(SMALL + 1, partial(_offers, context, turns, shortlist))

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        # The steps in the middle of a tool loop add nothing that the person said or was told.
        is_mid_loop = answer.calls and not context.conversation.unanswered
        if not context.scope.user or not context.keeps_text or is_mid_loop:
            return
        if turns := await _on_thread(context, answer.said):
            write = partial(PastStore(self._database).hold, context.scope, turns)
            await context.store("the turn to remember", write)

    def _shortlist(self, context: RequestContext, turns: Sequence[Turn]) -> Shortlist:
        since = time.time() - self._keep_days * 86_400 if self._keep_days else 0
        question, previous = _asked(turns)
        if len(question) < 40:
            question += f"\n{previous[:200]}"
        with self._database.reading() as connection:
            return Shortlister(connection, context.scope, turns, since).shortlist(question)


async def _on_thread(context: RequestContext, answer: str) -> list[Turn]:
    conversation = context.conversation
    size = conversation.tokens + len(answer)
    return await offload(size, partial(turns_of, conversation, answer))


def _asked(turns: Sequence[Turn]) -> tuple[str, str]:
    """What the person has just said, and the turn before it."""
    previous = [text[:_EDGE] for turn in turns[-2:-1] for text in (turn.said, turn.answer)]
    return turns[-1].said if turns else "", "\n".join(previous)


def _offers(context: RequestContext, turns: Sequence[Turn], shortlist: Shortlist) -> list[Material]:
    # These bring numpy, which start-up should not wait for.
    from proxy.retrieval.query import read_query
    from proxy.sources.memory.past.offers import excerpts_for, statements_in

    tokenizer = context.model.tokenizer
    offers = statements_in(shortlist.personal, tokenizer)
    if turns and shortlist.searched:
        query = read_query(*_asked(turns))
        offers += excerpts_for(query, shortlist.searched, tokenizer, is_opening=len(turns) == 1)
    return offers
