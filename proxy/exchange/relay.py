"""Passes a response on as it arrives, and reads it once it is over."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import structlog
from msgspec.structs import replace

from proxy.archive.record import State
from proxy.core.answer import Answer
from proxy.core.errors import UpstreamFailed
from proxy.core.protocols import Client
from proxy.core.threads import offload
from proxy.exchange.gather import Learner
from proxy.exchange.send import Reply
from proxy.exchange.stages import Parsed, Result
from proxy.upstream.response import Response

_log = structlog.get_logger()
_MOST_KEPT = 64 << 20
_EVENT_END = (b"\n\n", b"\r\n\r\n")
_LOOKBACK = 48


class Discard:
    """A client for callers that want only the finished answer."""

    async def start(self, status: int, headers: Sequence[tuple[str, str]]) -> None:
        pass

    async def write(self, chunk: bytes) -> None:
        pass


async def pass_on(
    response: Response, client: Client, headers: Mapping[str, str] | None = None
) -> None:
    """Relay a response that holds no answer, and so is not read."""
    with contextlib.closing(response):
        await client.start(response.status, [*response.headers, *(headers or {}).items()])
        while chunk := await response.read():
            await client.write(chunk)


class Relay:
    """One response on its way to the client."""

    def __init__(
        self,
        parsed: Parsed,
        reply: Reply,
        report: Callable[[Result], None],
        learners: Iterable[Learner],
    ) -> None:
        """`report` hears each change of the result, and `learners` hear a successful answer."""
        self._parsed, self._report, self._learners = parsed, report, learners
        self._response, self._answer = reply.response, reply.answer
        self._seen = bytearray()
        self._result = Result(status=reply.response.status, first_byte_ms=parsed.trace.elapsed_ms)

    async def run(self, client: Client, headers: Mapping[str, str]) -> Answer | None:
        """Relay it with these further headers, and give its answer."""
        response = self._response
        self._report(self._result)
        try:
            await client.start(response.status, [*response.headers, *headers.items()])
            await self._pump(client)
        except UpstreamFailed as failure:
            if self._result.state == "open":
                await self._cut(client, failure)
        except asyncio.CancelledError:
            response.close()
            if self._result.answer is None:
                with contextlib.suppress(asyncio.CancelledError):
                    self._update("open", await self._read())
            raise
        finally:
            response.close()
        return self._result.answer

    async def _pump(self, client: Client) -> None:
        """Pass each chunk on. The last waits until the answer is stored, for the next request."""
        response, seen = self._response, self._seen
        find_end = self._parsed.dialect.stream_end.search
        is_ending = is_settled = False
        while chunk := await response.read():
            if not is_settled and (start := len(seen)) < _MOST_KEPT:
                seen += chunk
                if response.is_stream:
                    is_ending = is_ending or find_end(seen, max(start - _LOOKBACK, 0)) is not None
                    is_settled = is_ending and seen.endswith(_EVENT_END)
                else:
                    is_settled = response.exhausted
                if is_settled:
                    await self._settle()
            await client.write(chunk)
        if not is_settled:
            await self._settle()

    async def _settle(self) -> None:
        parsed, response, answer = self._parsed, self._response, await self._read()
        if len(self._seen) >= _MOST_KEPT:
            parsed.trace.warn(f"only the first {_MOST_KEPT >> 20} MB of the response are archived")
            self._update("complete", replace(answer, finish="unfinished"))
            return
        if response.is_stream and answer.finish == "unfinished":
            self._answer = answer
            raise UpstreamFailed(
                f"The upstream {parsed.route.address} ended its stream unfinished."
            )
        if response.status >= 300 or answer.error:
            self._update("failed", answer)
            return
        self._update("complete", answer)
        for learner in self._learners:
            try:
                await learner(answer)
            except Exception:
                # The caller has paid for this answer, and gets it whatever else fails.
                _log.exception("could not take note of an answer", id=parsed.id)

    async def _cut(self, client: Client, failure: UpstreamFailed) -> None:
        self._update("cut", replace(await self._read(), error=str(failure)))
        if not self._response.is_stream:
            raise failure
        # SDKs take a stream that simply stops for a finished one.
        separator = b"" if not self._seen or self._seen.endswith(_EVENT_END) else b"\n\n"
        await client.write(separator + self._parsed.dialect.write_stream_error(failure))

    async def _read(self) -> Answer:
        if self._answer:
            return self._answer
        dialect = self._parsed.dialect
        read = dialect.assemble if self._response.is_stream else dialect.answer
        return await offload(len(self._seen) // 10, partial(read, bytes(self._seen)))

    def _update(self, state: State, answer: Answer) -> None:
        self._result = replace(self._result, state=state, answer=answer)
        self._report(self._result)
