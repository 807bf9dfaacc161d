"""HTTP calls to an upstream: no retries, no redirects, no cookies and no total timeout."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterable, Mapping, Sequence
from functools import cached_property

import aiohttp

from proxy.core.errors import BadRequest, UpstreamFailed, UpstreamLoop, UpstreamSilent
from proxy.upstream.headers import for_client, for_upstream
from proxy.upstream.options import Timeouts
from proxy.upstream.response import EVENT_STREAM, Response
from proxy.upstream.routes import Route


class Transport:
    def __init__(self, timeouts: Timeouts, secret: bytes) -> None:
        self._timeouts = timeouts
        self._secret = secret

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        timeouts = self._timeouts
        return aiohttp.ClientSession(
            # A limit would queue callers behind one another's long streams.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(connect=timeouts.connect, sock_read=timeouts.silence),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def send(
        self,
        route: Route,
        path: str,
        headers: Mapping[str, str],
        body: bytes | AsyncIterable[bytes] | None,
        *,
        method: str = "POST",
        query: str = "",
        own_headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Pass a call on. `headers` are the caller's, of which only some may travel."""
        outgoing = {
            **for_upstream(headers),
            # A compressor would hold back a stream's first words.
            "accept-encoding": "identity",
            "via": self._via(route, headers.get("via", "")),
            **(own_headers or {}),
        }
        try:
            response = await self._session.request(
                method, route.url(path, query), data=body, headers=outgoing, allow_redirects=False
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, route, self._timeouts, "could not be reached") from None
        except ValueError as error:
            raise BadRequest(f"The request cannot be forwarded: {error}") from None
        return _HttpResponse(response, route, self._timeouts)

    def _via(self, route: Route, earlier: str) -> str:
        """Sign the request, so that it is recognised if it comes round again."""
        mark = hashlib.blake2s(route.address.encode(), key=self._secret, digest_size=8).hexdigest()
        if mark in earlier:
            loop = UpstreamLoop(f"The upstream {route.address} leads back to this proxy.")
            loop.headers["x-should-retry"] = "false"
            raise loop
        return f"{earlier}{', ' * bool(earlier)}1.1 ctxmode-{mark}"

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()


class _HttpResponse:
    def __init__(self, response: aiohttp.ClientResponse, route: Route, timeouts: Timeouts) -> None:
        self._response, self._route, self._timeouts = response, route, timeouts
        self.status = response.status
        self.headers: Sequence[tuple[str, str]] = for_client(response.raw_headers)
        self.is_stream = response.headers.get("content-type", "").startswith(EVENT_STREAM)
        if self.is_stream and response.content_length is not None:
            # An error event may have to follow it.
            self.headers = [header for header in self.headers if header[0] != "content-length"]
        self._waiting_since: float | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        if self.is_stream and response.connection and response.connection.protocol:
            # aiohttp would set a new timer for every chunk. One that is moved when due will do.
            response.connection.protocol.read_timeout = None
            self._watch_for_silence()

    async def read(self) -> bytes:
        self._waiting_since = time.monotonic()
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, self._route, self._timeouts, "broke off its answer") from None
        finally:
            self._waiting_since = None

    @property
    def exhausted(self) -> bool:
        return self._response.content.at_eof()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        self._response.close()

    def _watch_for_silence(self) -> None:
        silent = time.monotonic() - self._waiting_since if self._waiting_since else 0
        if (left := self._timeouts.silence - silent) > 0:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch_for_silence)
        else:
            self._response.content.set_exception(aiohttp.SocketTimeoutError())


def _failure(error: Exception, route: Route, timeouts: Timeouts, what: str) -> UpstreamFailed:
    upstream = f"The upstream {route.address}"
    if isinstance(error, aiohttp.SocketTimeoutError):
        return UpstreamSilent(f"{upstream} sent nothing for {timeouts.silence:g} seconds.")
    # Other errors' own text can quote the URL with its query.
    cause = error.strerror if isinstance(error, OSError) else None
    return UpstreamFailed(f"{upstream} {what}: {cause or type(error).__name__}.")
