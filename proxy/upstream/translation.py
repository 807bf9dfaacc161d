"""Chat completions through LiteLLM, for providers that speak another format."""

import asyncio
import functools
import json
import logging
import os
import re
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextvars import ContextVar
from typing import Any

import msgspec

from proxy.core.body import Body, digest_each
from proxy.core.errors import BadRequest, ProxyError, UpstreamFailed
from proxy.core.protocols import Dialect
from proxy.core.redaction import redact
from proxy.core.threads import offload
from proxy.upstream.headers import key_in
from proxy.upstream.options import Timeouts
from proxy.upstream.response import EVENT_STREAM, Canned, Response, not_served
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call, CallObserver

# LiteLLM reads its own settings, such as `api_base`, from the same arguments as a request's
# fields. So only these are taken from a caller.
_FIELDS = frozenset(
    re.findall(
        r"\w+",
        """messages stream stream_options temperature top_p top_k n stop seed user max_tokens
        max_completion_tokens presence_penalty frequency_penalty logit_bias logprobs top_logprobs
        response_format tools tool_choice parallel_tool_calls functions function_call modalities
        audio prediction reasoning_effort verbosity thinking web_search_options service_tier
        safety_identifier prompt_cache_key prompt_cache_options store provider inference_geo""",
    )
)
_ENVIRONMENT = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    # Otherwise it loads any `.env` file that it finds.
    "LITELLM_MODE": "PRODUCTION",
    # Otherwise it fetches the links in a prompt, from inside the operator's network.
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
}
# This tells a call to the model from one that only fetches a token, and holds a secret.
_PROMPT_FIELD = re.compile(rb'"(?:messages?|contents|inputs?|inputText|prompt|instances)"\s*:')
_MESSAGE_START = re.compile(rb'(?=\{"role")')

_NO_LINKS = "This provider takes no links, and the proxy fetches none. Send a `data:` URL."
_FETCH_ERRORS = re.compile("ImageFetchError|URL download is disabled|user_url_allowed_hosts")


class _Watch:
    """Stands over one call to LiteLLM. Its objection is the error, whatever LiteLLM makes of it."""

    def __init__(self, observer: CallObserver | None) -> None:
        self._observer = observer
        self._has_sent = False
        self._objection: ProxyError | None = None

    def __enter__(self) -> None:
        self._token = _watch.set(self)

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        _watch.reset(self._token)
        if error and not self._has_sent and _FETCH_ERRORS.search(repr(error) + str(error)):
            self._objection = BadRequest(_NO_LINKS)
        if self._objection and not isinstance(error, asyncio.CancelledError):
            raise self._objection

    def check(self, method: str) -> None:
        # Not all of LiteLLM heeds the variable that turns downloads off.
        if method == "GET" and not self._has_sent:
            self._objection = BadRequest(_NO_LINKS)
        if self._objection:
            raise self._objection

    async def see(self, data: bytes) -> None:
        if not _PROMPT_FIELD.search(data):
            return
        self._has_sent = True
        if self._observer:
            head, *items = _MESSAGE_START.split(data)
            await self._observer.translated(Body(data, head, items, digest_each(items), b""))


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@functools.cache
def _litellm() -> Any:
    """Importing takes seconds, so this runs in a thread."""
    os.environ.update(_ENVIRONMENT)
    import httpx
    import litellm

    litellm.suppress_debug_info = True
    # Its log lines can quote prompts, and every failure is raised as well.
    logging.getLogger("LiteLLM").disabled = True
    send, send_blocking = httpx.AsyncClient.send, httpx.Client.send

    # LiteLLM makes clients in many places and has no hook for the bytes that they send.
    async def watched(client: httpx.AsyncClient, request: httpx.Request, **options: Any) -> Any:
        if watch := _watch.get():
            watch.check(request.method)
            await watch.see(await request.aread())
        return await send(client, request, **options)

    def checked(client: httpx.Client, request: httpx.Request, **options: Any) -> Any:
        if watch := _watch.get():
            watch.check(request.method)
        return send_blocking(client, request, **options)

    httpx.AsyncClient.send = watched  # type: ignore[method-assign, assignment]
    httpx.Client.send = checked  # type: ignore[method-assign, assignment]
    return litellm


class LiteLlmTransport:
    """The transport that has LiteLLM translate one dialect into a provider's own format."""

    def __init__(self, timeouts: Timeouts, dialect: Dialect) -> None:
        self._timeouts, self._dialect = timeouts, dialect
        self._refusal = f"This model is served at /v1/{dialect.path} only."
        self._loading: asyncio.Future[Any] | None = None

    def check(self, route: Route, dialect: Dialect) -> None:
        route.check_key()
        if dialect is not self._dialect:
            raise BadRequest(self._refusal, param="model")

    def _load(self) -> Awaitable[Any]:
        """Start the import, if nothing has yet."""
        if self._loading is None:
            self._loading = asyncio.get_running_loop().run_in_executor(None, _litellm)
        return asyncio.shield(self._loading)

    async def send(self, call: Call) -> Response:
        if call.dialect is None or not isinstance(call.body, bytes):
            return not_served(self._refusal)
        route, key, options = call.route, key_in(call.headers), call.route.options
        fields = await offload(len(call.body) // 10, functools.partial(json.loads, call.body))
        left_out = [name for name in fields if name not in _FIELDS and name != "model"]
        if left_out and call.observer:
            call.observer.warn(f"not translated for this provider: {', '.join(left_out)[:200]}")
        litellm = await self._load()
        model = options.model or str(fields.get("model")).removeprefix(f"{options.provider}/")
        arguments = {
            **{name: value for name, value in fields.items() if name in _FIELDS},
            "model": f"{options.provider}/{model}",
            "api_base": options.url,
            "api_key": key or None,
            "timeout": self._timeouts.silence,
            "max_retries": 0,
            **options.params,
        }
        try:
            with _Watch(call.observer):
                result = await litellm.acompletion(**arguments)
                if not fields.get("stream"):
                    return Canned(result.model_dump_json().encode())
                events = _events(result, route, key)
                # Some providers are called only when the first chunk is asked for.
                return _Stream(events, await anext(events))
        except ProxyError:
            raise
        except Exception as error:
            return _refusal(error, key)


async def _events(chunks: Any, route: Route, key: str) -> AsyncGenerator[bytes]:
    started = False
    try:
        async for chunk in chunks:
            started = True
            yield b"data: %b\n\n" % chunk.model_dump_json(exclude_none=True).encode()
    except Exception as error:
        if not started:
            raise
        cause = _message(error, key)
        raise UpstreamFailed(f"The upstream {route.address} broke off: {cause}") from None
    finally:
        await chunks.aclose()
    yield b"data: [DONE]\n\n"


class _Stream:
    status = 200
    headers: Sequence[tuple[str, str]] = (("content-type", EVENT_STREAM),)
    is_stream = True
    exhausted = False

    def __init__(self, events: AsyncGenerator[bytes], first: bytes) -> None:
        self._events, self._first = events, first

    async def read(self) -> bytes:
        first, self._first = self._first, b""
        return first or await anext(self._events, b"")

    def close(self) -> None:
        self._closing = asyncio.ensure_future(self._events.aclose())


def _refusal(error: Exception, key: str) -> Canned:
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) and 400 <= status < 600 else 502
    kind = "invalid_request_error" if status < 500 else "server_error"
    code = "context_length_exceeded" if "ContextWindow" in type(error).__name__ else None
    details = {"message": _message(error, key), "type": kind, "param": None, "code": code}
    headers = [("content-type", "application/json")]
    if wait := (getattr(error, "litellm_response_headers", None) or {}).get("retry-after"):
        headers.append(("retry-after", wait))
    return Canned(msgspec.json.encode({"error": details}), status=status, headers=headers)


def _message(error: Exception, key: str) -> str:
    message = str(error).partition("Traceback (most recent call last)")[0].strip()
    return redact(message, [key])
