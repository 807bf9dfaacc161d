"""Passes a response on as it arrives, and reads it once it is over."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from functools import partial

import structlog
from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.errors import UpstreamFailed
from proxy.core.protocols import Client
from proxy.core.threads import offload
from proxy.exchange.job import Job
from proxy.upstream.response import Peeked, Response

_log = structlog.get_logger()
_MOST_KEPT = 64 << 20
_EVENT_END = (b"\n\n", b"\r\n\r\n")
_LOOKBACK = 48


class Discard:
    """A client for callers that want only the job's answer."""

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


async def relay(job: Job, response: Response, client: Client) -> None:
    seen = bytearray()
    job.status, job.first_byte_ms = response.status, job.elapsed_ms
    try:
        await client.start(response.status, [*response.headers, *job.response_headers().items()])
        await _pump(job, response, client, seen)
    except UpstreamFailed as failure:
        if job.state != "open":
            return
        job.state = "cut"
        job.answer = replace(await _read(job, response, seen), error=str(failure))
        if not response.is_stream:
            raise
        # SDKs take a stream that simply stops for a finished one.
        separator = b"" if not seen or seen.endswith(_EVENT_END) else b"\n\n"
        await client.write(separator + job.inbound.dialect.write_stream_error(failure))
    except asyncio.CancelledError:
        response.close()
        with contextlib.suppress(asyncio.CancelledError):
            job.answer = job.answer or await _read(job, response, seen)
        raise
    finally:
        response.close()


async def _pump(job: Job, response: Response, client: Client, seen: bytearray) -> None:
    """The job is settled before its last bytes go out, so the next request sees its effects."""
    find_end = job.inbound.dialect.stream_end.search
    ending = False
    while chunk := await response.read():
        if job.state == "open" and (start := len(seen)) < _MOST_KEPT:
            seen += chunk
            if response.is_stream:
                ending = ending or find_end(seen, max(start - _LOOKBACK, 0)) is not None
                if ending and seen.endswith(_EVENT_END):
                    await _settle(job, response, seen)
            elif response.exhausted:
                await _settle(job, response, seen)
        await client.write(chunk)
    if job.state == "open":
        await _settle(job, response, seen)


async def _settle(job: Job, response: Response, seen: bytearray) -> None:
    answer = await _read(job, response, seen)
    if len(seen) >= _MOST_KEPT:
        job.warn(f"only the first {_MOST_KEPT >> 20} MB of the response are archived")
        job.answer, job.state = replace(answer, finish="unfinished"), "complete"
        return
    if response.is_stream and answer.finish == "unfinished":
        raise UpstreamFailed(f"The upstream {job.route.address} ended its stream unfinished.")
    job.answer = answer
    job.state = "complete" if response.status < 300 and not answer.error else "failed"
    for listener in job.listeners if job.state == "complete" else ():
        try:
            await listener(answer)
        except Exception:
            # The caller has paid for this answer, and gets it whatever else fails.
            _log.exception("could not take note of an answer", id=job.id)


async def _read(job: Job, response: Response, seen: bytearray) -> Answer:
    dialect = job.inbound.dialect
    read = dialect.assemble if response.is_stream else dialect.answer
    return await offload(len(seen) // 10, partial(read, bytes(seen)))


async def answer_in(job: Job, response: Peeked) -> Answer:
    """Read a plain response ahead of relaying it."""
    read = partial(job.inbound.dialect.answer, response.start)
    return await offload(len(response.start) // 10, read)
