"""The model calls behind `ctxmode rewrite` and `ctxmode anchor build`."""

import asyncio
from dataclasses import dataclass

import msgspec

from proxy.core.answer import Answer
from proxy.core.errors import UpstreamFailed
from proxy.core.model import Model
from proxy.dialects.registry import CHAT
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job
from proxy.exchange.pipeline import Exchange
from proxy.exchange.sending.relay import Discard
from proxy.sources.anchors.building import DIGEST_INSTRUCTIONS, Corpus
from proxy.upstream.headers import with_credential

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
        data = CHAT.write_request(
            self.model, DIGEST_INSTRUCTIONS, excerpts, min(window // 4, 4_000)
        )
        job = await self.exchange.parse(self._inbound(data, mode="full"))
        job.origin = "digest"
        return _text(job, await self.exchange.complete(job))

    async def rewrite(self, text: str, **context: str) -> tuple[str, list[str]]:
        """A segment's output, with the segment's own spacing around it, and any warnings."""
        if not (inner := text.strip()):
            return text, []
        messages = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": inner}]
        data = msgspec.json.encode({"model": self.model.name, "messages": messages})
        for pause in (0, *_PAUSES):
            await asyncio.sleep(pause)
            job = await self.exchange.handle(self._inbound(data, **context), Discard())
            if job.status not in _PASSING_FAULTS:
                break
        assert job.answer is not None
        before, _, after = text.partition(inner)
        output = _text(job, job.answer)
        # Chinese is cut where there is no space, but its English translation needs one.
        return before + output + (after or " " * output[-1].isascii()), job.warnings

    def _inbound(self, data: bytes, **context: str) -> Inbound:
        headers = {f"x-context-{name}": value for name, value in context.items()}
        headers["x-context-task"] = self.task
        return Inbound(CHAT, data, with_credential(headers, self.key), self.tenant)


def _text(job: Job, answer: Answer) -> str:
    if answer.whole and answer.said:
        return answer.said
    causes = {"length": "it reached its length limit", "refusal": "it refused"}
    cause = causes.get(answer.finish) or answer.error or "it was empty"
    raise UpstreamFailed(f"The model gave no whole answer (record {job.id}): {cause.rstrip('.')}.")
