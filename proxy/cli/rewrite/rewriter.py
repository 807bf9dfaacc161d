"""The model calls behind `ctxmode rewrite` and `ctxmode anchor build`."""

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from proxy.app.wiring import App
from proxy.cli.rewrite.checks import Rendition, checked, unwrapped
from proxy.cli.rewrite.expectations import Expectation
from proxy.cli.rewrite.segments import Stretch, fitted
from proxy.core.answer import Answer
from proxy.core.errors import CannotFit, UpstreamFailed
from proxy.core.material import Material
from proxy.core.protocols import RequestContext, Source
from proxy.dialects.registry import CHAT
from proxy.exchange.relay import Discard
from proxy.exchange.stages import Gathered, Inbound, Served
from proxy.sources.anchors.building import DIGEST_INSTRUCTIONS, Corpus
from proxy.sources.anchors.wording import Flag
from proxy.upstream.headers import with_key

_SYSTEM = (
    "You get a long text one segment at a time. Unless you are given another task, rewrite the "
    "segment in the given style and keep its meaning. Copy code and addresses exactly. Reply with "
    "the finished segment only."
)
_RETRY = "\n\nYour last answer for this segment was rejected, because it {}. Do not repeat that."
_PAUSES = (1, 4, 15)
_PASSING_FAULTS = (429, 500, 502, 503, 529)
# A content filter or a small window gives these, for one segment and not the next.
_REJECTIONS = (400, 413, 422, 451)
_MOST_REJECTIONS = 3
"""With no segment accepted, so many mean that the fault is in the set-up."""
_CAUSES = {"length": "was cut off at the model's length limit", "refusal": "was a refusal"}


class _CheckedSource:
    """The `anchor` source, kept from answers that fail, which would be the next one's context."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.checks: dict[str, Callable[[Answer], Rendition]] = {}
        """For each session, that of the segment that it is on."""

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        return await self._source.gather(context)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        if self.checks[context.header("x-context-session")](answer).is_usable:
            await self._source.learn(context, answer)


class Rewriter:
    """A model, called in this process for one task."""

    def __init__(self, app: App, model: str, tenant: str, task: str) -> None:
        self.model = app.models.named(model)
        options = app.settings.anchor
        self.notes_model = app.models.named(options.notes_model or model) if options.notes else None
        self._exchange, self._key = app.exchange, app.settings.key
        self._tenant, self._task = tenant, task
        self._source = _CheckedSource(app.modes.sources["anchor"])
        app.modes.sources = {**app.modes.sources, "anchor": self._source}
        self._rejections, self._was_answered = 0, False

    async def learn_window(self) -> None:
        """Ask the server. Its counts are not taken, as they change, and segments would too."""
        parsed = await self._exchange.parse(
            self._inbound(self._request("", ()), {"mode": "anchor"})
        )
        served = await self._exchange.model_for(parsed)
        self.model = dataclasses.replace(self.model, window=served.window, guessed=served.guessed)

    async def digest(self, corpus: Corpus) -> str:
        window = self.model.window
        excerpts = corpus.excerpts(min(window // 4, 3_000))
        limit = {CHAT.output_limit_fields(self.model, None)[0]: min(window // 4, 4_000)}
        data = CHAT.write_request(self.model.name, DIGEST_INSTRUCTIONS, excerpts, **limit)
        parsed = await self._exchange.parse(self._inbound(data, {"mode": "full"}))
        served = await self._exchange.complete(Gathered(replace(parsed, origin="digest")))
        if not (served.answer.whole and served.answer.said):
            raise _failure(served)
        return served.answer.said

    async def prompt_tokens(self, text: str, context: Mapping[str, str]) -> int:
        """The size of a segment's prompt. No model is called."""
        parsed = await self._exchange.parse(self._inbound(self._request(text, ()), context))
        materials = await self._exchange.offered(parsed, "anchor")
        return (await self._exchange.preview(Gathered(parsed, materials))).tokens

    async def rewrite(
        self,
        stretch: Stretch,
        expected: Expectation,
        reasons: Sequence[Flag],
        context: Mapping[str, str],
    ) -> tuple[Rendition, list[str]]:
        """One try, and its warnings. `reasons` say what was wrong with the last."""
        # The source asks first, and this method again.
        check = cache(partial(_rendition, stretch, expected))
        self._source.checks[context["session"]] = check
        try:
            served = await self._send(self._inbound(self._request(stretch.input, reasons), context))
        except CannotFit as error:
            return self._rejected(error, ""), []
        if served.status in _REJECTIONS:
            return self._rejected(_failure(served), served.id), served.warnings
        if served.state != "complete" and served.answer.finish != "refusal":
            raise _failure(served)
        self._was_answered = True
        return replace(check(served.answer), record=served.id), served.warnings

    async def _send(self, inbound: Inbound) -> Served:
        for pause in (0, *_PAUSES):
            await asyncio.sleep(pause)
            served = await self._exchange.handle(inbound, Discard())
            if served.status not in _PASSING_FAULTS:
                break
        return served

    def _rejected(self, error: CannotFit | UpstreamFailed, record: str) -> Rendition:
        self._rejections += 1
        if self._rejections >= _MOST_REJECTIONS and not self._was_answered:
            raise error
        return Rendition("", (Flag("rejected", f"was rejected. {str(error).rstrip('.')}"),), record)

    def _request(self, text: str, reasons: Sequence[Flag]) -> bytes:
        system = _SYSTEM + _RETRY.format("; it ".join(map(str, reasons))) if reasons else _SYSTEM
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return msgspec.json.encode({"model": self.model.name, "messages": messages})

    def _inbound(self, data: bytes, context: Mapping[str, str]) -> Inbound:
        headers = {f"x-context-{name}": value for name, value in context.items()}
        headers["x-context-task"] = self._task
        return Inbound(CHAT, data, with_key(headers, self._key), self._tenant)


def _rendition(stretch: Stretch, expected: Expectation, answer: Answer) -> Rendition:
    if not (answer.whole and answer.said):
        return Rendition("", (Flag("answer", _CAUSES.get(answer.finish, "is empty")),))
    return checked(stretch, fitted(stretch, unwrapped(stretch.input, answer.said)), "", expected)


def _failure(served: Served) -> UpstreamFailed:
    answer = served.answer
    cause = answer.error or f"it {_CAUSES.get(answer.finish, 'is empty')}"
    if served.state != "complete" and not answer.error:
        cause = f"its server answered with status {served.status}"
    return UpstreamFailed(
        f"The model gave no whole answer (record {served.id}): {cause.rstrip('.')}."
    )
