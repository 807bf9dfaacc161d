"""Chat completions through LiteLLM, for providers that speak another format."""

import asyncio
import functools
import logging
import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

import msgspec

from proxy.core.body import Body, digest_each
from proxy.core.errors import BadRequest, ProxyError, UpstreamFailed
from proxy.upstream.options import Timeouts
from proxy.upstream.response import EVENT_STREAM, Canned, Response
from proxy.upstream.routes import Route

Witness = Callable[[Body], Awaitable[None]]
"""Is shown each request in the provider's own format, before it is sent."""

# LiteLLM reads its own settings, such as `api_base`, from the same arguments as a request's
# fields. So only these are taken from a caller.
_FIELDS = frozenset(
    re.findall(
        r"\w+",
        """messages stream stream_options temperature top_p top_k n stop seed user max_tokens
        max_completion_tokens presence_penalty frequency_penalty logit_bias logprobs top_logprobs
        response_format tools tool_choice parallel_tool_calls functions function_call modalities
        audio prediction reasoning_effort verbosity thinking web_search_options service_tier
        safety_identifier prompt_cache_key prompt_cache_options""",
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

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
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
        head, *items = _MESSAGE_START.split(data)
        try:
            await self._witness(Body(data, head, items, digest_each(items), separator=b""))
        except ProxyError as objection:
            self._objection = objection
            raise
        self._has_sent = True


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


class Translator:
    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._loading: asyncio.Future[Any] | None = None

    def load(self) -> Awaitable[Any]:
        """Start the import, if nothing has yet."""
        if self._loading is None:
            self._loading = asyncio.get_running_loop().run_in_executor(None, _litellm)
        return asyncio.shield(self._loading)

    async def send(
        self, route: Route, key: str, fields: dict[str, Any], witness: Witness
    ) -> Response:
        litellm, options = await self.load(), route.options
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
            with _Watch(witness):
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


def untranslated(fields: dict[str, Any]) -> list[str]:
    """The fields of a request that LiteLLM is not given."""
    return [name for name in fields if name not in _FIELDS and name != "model"]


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
    return message.replace(key, "[redacted]") if key else message
