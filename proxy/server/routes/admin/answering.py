"""What the admin routes share: finding a request, and answering off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import Response

from proxy.app.wiring import App
from proxy.review.case import Case
from proxy.server.site import json_response

# However busy the page is, it takes no thread from requests.
_readers = ThreadPoolExecutor(3, "admin")


async def answer(read: Callable[[], object]) -> Response:
    """Read and encode off the event loop."""
    loop = asyncio.get_running_loop()
    return _private(await loop.run_in_executor(_readers, lambda: json_response(read())))


def _private(response: Response) -> Response:
    response.headers.update({"cache-control": "no-store", "x-content-type-options": "nosniff"})
    return response


def case_named(app: App, name: str) -> Case:
    archive = app.storage.archive
    return Case.load(archive, archive.find(name), app.models)
