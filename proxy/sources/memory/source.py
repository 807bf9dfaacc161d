"""Memory as a source: it listens to the newest user message, and offers the user's facts."""

from collections.abc import Sequence
from datetime import UTC, datetime

from proxy.core.answer import Answer
from proxy.core.errors import BadRequest
from proxy.core.material import Material
from proxy.core.model import Tokenizer
from proxy.core.protocols import RequestContext
from proxy.core.scope import Scope
from proxy.sources.memory.store import Fact, MemoryStore
from proxy.sources.memory.triggers import LONGEST_MESSAGE, Triggers
from proxy.sources.options import MemoryOptions
from proxy.sources.sizes import size_of
from proxy.stores.deadline import in_time

# A preference bears on every answer, whatever the question is about.
_IMPORTANCE = {"asked": 0.5, "preference": 0.8}
_MOST_MESSAGES = 5


class MemorySource:
    def __init__(self, store: MemoryStore, options: MemoryOptions) -> None:
        self._store = store
        self._triggers = Triggers(options)
        self._half_life = options.half_life_days * 86_400

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        if not context.scope.user:
            return ()
        said = context.conversation.question_text
        if len(said) > LONGEST_MESSAGE and self._triggers.opens(said):
            context.warn(f"nothing is remembered from a message over {LONGEST_MESSAGE} characters")
        return await in_time(self._materials, context.scope, context.model.tokenizer)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        scope, conversation = context.scope, context.conversation
        # Older messages were heard when they were new, and so was the task of a tool loop.
        if not scope.user:
            return
        spoken = conversation.unanswered[-_MOST_MESSAGES:]
        facts = [
            Fact.new(text, source, _IMPORTANCE[source])
            for index in spoken
            for text, source in self._triggers.requests(conversation[index].own_words)
        ]
        if not facts:
            return
        history = conversation.fingerprint(spoken[-1] + 1, conversation.lead)
        request = scope.key("heard", scope.session, scope.task, history).rpartition("/")[2]

        def write() -> None:
            try:
                self._store.add_once(scope.tenant, scope.user, request, facts)
            except BadRequest as full:
                context.warn(f"not remembered: {full}")

        await context.store("what the user asked to have kept", write)

    def _materials(self, scope: Scope, tokenizer: Tokenizer) -> list[Material]:
        facts = self._store.facts(scope.tenant, scope.user)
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
