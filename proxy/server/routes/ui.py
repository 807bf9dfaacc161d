"""The web page's files. They hold no data, so anyone may fetch them."""

import functools
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from proxy.core.errors import NotFound

router = APIRouter()

_FOLDER = Path(__file__).parent.parent / "page"
# Not from `mimetypes`, which on Windows can call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser then refuses any attempt to parse a string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


@functools.cache
def _files() -> dict[str, bytes]:
    found = (file for file in _FOLDER.rglob("*") if file.suffix in _TYPES)
    return {file.relative_to(_FOLDER).as_posix(): file.read_bytes() for file in found}


@router.get("/")
@router.get("/ui")
async def to_page() -> Response:
    return RedirectResponse("ui/")


@router.get("/ui/{name:path}")
def page(name: str) -> Response:
    name = name or "index.html"
    if name not in _files():
        raise NotFound("The page has no such file.")
    return Response(_files()[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])
