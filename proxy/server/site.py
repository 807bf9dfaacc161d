"""What the routes share: their dependencies, and errors in OpenAI's shape."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from proxy.app.wiring import App
from proxy.core.errors import BadRequest, ProxyError
from proxy.core.options import describe_fault
from proxy.dialects.registry import CHAT
from proxy.upstream.headers import read_headers


async def _app(request: Request) -> App:
    app: App = request.app.state.app
    return app


async def _tenant(request: Request) -> str:
    headers = read_headers(request.headers.raw)
    tenant: str = await request.app.state.access.admit(headers, request.url.query)
    return tenant


TheApp = Annotated[App, Depends(_app)]
Tenant = Annotated[str, Depends(_tenant)]


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


async def _proxy_error(request: Request, error: ProxyError) -> Response:
    return Response(CHAT.write_error(error), error.status, error.headers, "application/json")


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    # A place starts with `body` or `query`, which tells nothing once the field is named.
    faults = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
    return await _proxy_error(request, BadRequest("; ".join(map(describe_fault, faults))))


async def _http_error(request: Request, error: HTTPException) -> Response:
    hint = ". An SDK's base URL must end in /v1." if error.status_code == 404 else ""
    failure = BadRequest(f"{error.detail}: {request.method} {request.url.path}{hint}")
    failure.status = error.status_code
    return await _proxy_error(request, failure)


ERROR_HANDLERS: dict[Any, Any] = {
    ProxyError: _proxy_error,
    RequestValidationError: _invalid,
    HTTPException: _http_error,
}
