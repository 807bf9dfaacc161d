"""HTTP calls to an upstream: no retries, no redirects, no cookies and no total timeout."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from functools import cached_property, lru_cache

import aiohttp

from proxy.core.errors import BadRequest, UpstreamFailed, UpstreamLoop, UpstreamSilent
from proxy.core.protocols import Dialect
from proxy.upstream.forward_proxy import forward_proxy
from proxy.upstream.headers import for_client, for_upstream
from proxy.upstream.options import Timeouts
from proxy.upstream.response import EVENT_STREAM, Response
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call


class HttpTransport:
    """The transport for upstreams that speak the caller's own dialect."""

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

    def check(self, route: Route, dialect: Dialect) -> None:
        route.check_key()
        # OpenAI is the default, and must not be handed a key that is meant for Anthropic.
        if dialect.vendor == "anthropic" and route.is_home and route.is_openai:
            raise BadRequest(
                "This is a call for Anthropic's API, but the upstream is OpenAI. Start the proxy "
                "with --upstream https://api.anthropic.com/v1, or give the model a route."
            )

    async def send(self, call: Call) -> Response:
        route = call.route
        outgoing = {
            **for_upstream(call.headers),
            # A compressor would hold back a stream's first words.
            "accept-encoding": "identity",
            "via": self._via(route, call.headers.get("via", "")),
            **call.own_headers,
        }
        try:
            response = await self._session.request(
                call.method,
                route.url(call.path, call.query),
                data=call.body,
                headers=outgoing,
                allow_redirects=False,
                proxy=forward_proxy(route.address),
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, route, self._timeouts, "could not be reached") from None
        except ValueError as error:
            raise BadRequest(f"The request cannot be forwarded: {error}") from None
        return _HttpResponse(response, route, self._timeouts)

    def _via(self, route: Route, earlier: str) -> str:
        """Sign the request, so that it is recognised if it comes round again."""
        mark = _mark(route.address, self._secret)
        if mark in earlier:
            loop = UpstreamLoop(f"The upstream {route.address} leads back to this proxy.")
            loop.headers["x-should-retry"] = "false"
            raise loop
        return ", ".join(filter(None, (earlier, f"1.1 ctxmode-{mark}")))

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


@lru_cache(256)
def _mark(address: str, secret: bytes) -> str:
    return hashlib.blake2s(address.encode(), key=secret, digest_size=8).hexdigest()


def _failure(error: Exception, route: Route, timeouts: Timeouts, what: str) -> UpstreamFailed:
    upstream = f"The upstream {route.address}"
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        what += " through the forward proxy that the environment names"
    if isinstance(error, aiohttp.SocketTimeoutError):
        return UpstreamSilent(f"{upstream} sent nothing for {timeouts.silence:g} seconds.")
    # Other errors' own text can quote the URL with its query.
    cause = error.strerror if isinstance(error, OSError) else None
    return UpstreamFailed(f"{upstream} {what}: {cause or type(error).__name__}.")
