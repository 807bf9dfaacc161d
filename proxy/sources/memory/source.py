"""Memory as a source: it listens to the newest user message, and offers the user's facts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.material import Material
from proxy.core.model import Tokenizer
from proxy.core.protocols import RequestContext
from proxy.core.scope import Scope
from proxy.sources.memory.confidential import has_secret
from proxy.sources.memory.envelopes import just_said
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.retractions import Retraction, retractions, values_in, without
from proxy.sources.memory.reviser import Reviser
from proxy.sources.memory.store import Fact, MemoryStore, wording_of
from proxy.sources.memory.triggers import LONGEST_MESSAGE, Triggers
from proxy.sources.options import MemoryOptions
from proxy.sources.sizes import size_of
from proxy.stores.database import Database
from proxy.stores.deadline import in_time

# A preference bears on every answer, whatever the question is about.
_IMPORTANCE = {"asked": 0.5, "preference": 0.8}


class MemorySource:
    def __init__(self, database: Database, options: MemoryOptions) -> None:
        self._store, self._past = MemoryStore(database, options.max_facts), PastStore(database)
        self._options, self._triggers = options, Triggers(options)
        self._half_life = options.half_life_days * 86_400
        self._reviser = Reviser(self._store, self._past, options.model) if options.model else None

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        scope = context.scope
        if not scope.user:
            return ()

        def read() -> tuple[list[Material], list[str]]:
            facts = self._store.facts(scope.tenant, scope.user)
            refusals = self._refusals(just_said(context.conversation), facts)
            return self._materials(facts, context.model.tokenizer), refusals

        materials, refusals = await in_time(read)
        # Facts are stored after the answer, when the response's headers have long gone.
        for refusal in refusals:
            context.warn(refusal)
        return materials

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        scope, conversation = context.scope, context.conversation
        if not scope.user or not (said := just_said(conversation)):
            return
        stated = [fact for fact in self._stated(said) if not has_secret(fact.text)]
        taken_back = [each for message in said for each in retractions(message)]
        if stated or taken_back:
            history = conversation.fingerprint(conversation.unanswered[-1] + 1, conversation.lead)
            request = scope.key("heard", scope.session, scope.task, history).rpartition("/")[2]
            write = partial(self._follow, scope, request, stated, taken_back)
            await context.store("what the user asked to have kept or forgotten", write)
        if self._reviser and context.keeps_text:
            context.in_background("the reading of facts", partial(self._reviser.revise, said))

    def _stated(self, said: Sequence[str]) -> list[Fact]:
        return [
            Fact.new(text, source, _IMPORTANCE[source])
            for message in said
            for text, source in self._triggers.requests(message)
        ]

    def _refusals(self, said: Sequence[str], facts: Sequence[Fact]) -> list[str]:
        """Why something that the user has just asked to have kept will not be."""
        refusals, stated, most = [], self._stated(said), self._options.max_facts
        if any(len(text) > LONGEST_MESSAGE and self._triggers.opens(text) for text in said):
            refusals.append(
                f"nothing is remembered from a message over {LONGEST_MESSAGE} characters"
            )
        if any(has_secret(fact.text) for fact in stated):
            refusals.append("not remembered: a password, key or card number")
        is_full = len(facts) >= most
        if stated and len(facts) + len(stated) > most:
            is_full = len({wording_of(fact.text) for fact in (*facts, *stated)}) > most
        if is_full and (stated or self._reviser):
            refusals.append(f"not remembered: memory is full at {most} facts (memory.max_facts)")
        return refusals

    def _follow(
        self, scope: Scope, request: str, stated: list[Fact], taken_back: list[Retraction]
    ) -> None:
        """Take out what the user took back, then add what they stated."""
        removed, remains, erased = [], [], []
        for fact in self._store.facts(scope.tenant, scope.user) if taken_back else ():
            covered = [clause for each in taken_back for clause in each.covered(fact.text)]
            is_source = any(each.covered(fact.said) for each in taken_back)
            if not fact.is_users or not (covered or is_source):
                continue
            removed.append(fact.id)
            erased += covered
            rest = without(fact.text, covered)
            if covered and not (fact.said or self._triggers.tells_nothing(rest)):
                remains.append(replace(fact, text=rest))
        for retraction in taken_back:
            self._past.take_back(scope.tenant, scope.user, retraction, values_in(erased))
        self._store.change(scope.tenant, scope.user, removed, [*remains, *stated], request)

    def _materials(self, facts: Sequence[Fact], tokenizer: Tokenizer) -> list[Material]:
        materials = []
        for fact in facts:
            # Age counts from the newest fact and not the clock, so that a prompt does not drift.
            recency = 0.5 ** ((facts[-1].created - fact.created) / self._half_life)
            weight = 0.7 * fact.importance + 0.3 * (1.0 if fact.pinned else recency)
            line = f"[{datetime.fromtimestamp(fact.created, UTC):%Y-%m-%d}] {fact.text}"
            materials.append(
                Material(
                    source="memory",
                    name=fact.id,
                    text=line,
                    version=f"{fact.source} {fact.created:.3f}",
                    kind="memory",
                    tokens=size_of(line, tokenizer),
                    weight=round(weight, 2),
                    spoken=fact.source in _IMPORTANCE,
                    pinned=fact.pinned,
                )
            )
        return materials
