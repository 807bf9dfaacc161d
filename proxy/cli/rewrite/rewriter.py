"""The model calls behind `ctxmode rewrite` and `ctxmode anchor build`."""

import asyncio
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from proxy.core.errors import UpstreamFailed
from proxy.core.model import Model
from proxy.dialects.registry import CHAT
from proxy.exchange.pipeline import Exchange
from proxy.exchange.relay import Discard
from proxy.exchange.stages import Gathered, Inbound, Served
from proxy.sources.anchors.building import DIGEST_INSTRUCTIONS, Corpus
from proxy.upstream.headers import with_key

_SYSTEM = (
    "You get a long text one segment at a time. Unless you are given another task, rewrite the "
    "segment in the given style and keep its meaning. Reply with the finished segment only."
)
_PAUSES = (1, 4, 15)
_PASSING_FAULTS = (429, 500, 502, 503, 529)


@dataclass(frozen=True, slots=True)
class Rewriter:
    """A model, called in this process for one task."""

    exchange: Exchange
    model: Model
    tenant: str
    key: str
    task: str

    async def digest(self, corpus: Corpus) -> str:
        window = self.model.window
        excerpts = corpus.excerpts(min(window // 4, 3_000))
        limit = {CHAT.output_limit_fields(self.model, None)[0]: min(window // 4, 4_000)}
        data = CHAT.write_request(self.model.name, DIGEST_INSTRUCTIONS, excerpts, **limit)
        parsed = await self.exchange.parse(self._inbound(data, mode="full"))
        return _text(await self.exchange.complete(Gathered(replace(parsed, origin="digest"))))

    async def rewrite(self, text: str, **context: str) -> tuple[str, list[str]]:
        """A segment's output, with the segment's own spacing around it, and any warnings."""
        if not (inner := text.strip()):
            return text, []
        messages = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": inner}]
        data = msgspec.json.encode({"model": self.model.name, "messages": messages})
        for pause in (0, *_PAUSES):
            await asyncio.sleep(pause)
            served = await self.exchange.handle(self._inbound(data, **context), Discard())
            if served.status not in _PASSING_FAULTS:
                break
        before, _, after = text.partition(inner)
        output = _text(served)
        # Chinese is cut where there is no space, but its English translation needs one.
        if not after and output[-1].isascii():
            after = " "
        return before + output + after, served.warnings

    def _inbound(self, data: bytes, **context: str) -> Inbound:
        headers = {f"x-context-{name}": value for name, value in context.items()}
        headers["x-context-task"] = self.task
        return Inbound(CHAT, data, with_key(headers, self.key), self.tenant)


def _text(served: Served) -> str:
    answer = served.answer
    if answer.whole and answer.said:
        return answer.said
    causes = {"length": "it reached its length limit", "refusal": "it refused"}
    cause = causes.get(answer.finish) or answer.error or "it was empty"
    raise UpstreamFailed(
        f"The model gave no whole answer (record {served.id}): {cause.rstrip('.')}."
    )
