"""The providers that give one text."""

import os
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass

from proxy.extraction.extract import extract
from proxy.extraction.formats import Extracted
from proxy.sources.options import EnvOptions, HttpOptions
from proxy.sources.providers import Document
from proxy.text.decoding import decode

_TIMEOUT = 10
_LARGEST_RESPONSE = 8 << 20
# A short status is worth showing whole. A long page is searched.
_SHOWN_WHOLE = 2000
_READERS = {"text/html": "webpage", "application/pdf": "pdf"}


@dataclass(frozen=True, slots=True)
class EnvProvider:
    options: EnvOptions

    def fetch(self) -> Sequence[Document]:
        names = self.options.names
        lines = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
        unset = [Document(name, "", problem="not set") for name in names if name not in os.environ]
        return [Document("environment", "\n".join(lines), pinned=True), *unset]


@dataclass(frozen=True, slots=True)
class HttpProvider:
    options: HttpOptions

    def fetch(self) -> Sequence[Document]:
        # With no handler for redirects, only the configured URL is ever fetched.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        variable = self.options.key_variable
        headers = {"Authorization": f"Bearer {os.environ[variable]}"} if variable else {}
        request = urllib.request.Request(self.options.url, headers=headers)
        with opener.open(request, timeout=_TIMEOUT) as response:
            if response.status != 200:
                raise OSError(0, f"status {response.status}")
            body = response.read(_LARGEST_RESPONSE + 1)
            if len(body) > _LARGEST_RESPONSE:
                raise OSError(0, f"the response is over {_LARGEST_RESPONSE >> 20} MB")
            if response.length:
                raise OSError(0, "the response broke off")
        reader = _READERS.get(response.headers.get_content_type())
        found = extract(body, reader) if reader else Extracted(decode(body, "The response"))
        if found.problem and not found.text:
            raise OSError(0, f"the response was not read: {found.problem}")
        is_short = len(found.text) <= _SHOWN_WHOLE
        return [Document("response", found.text, is_short, found.problem, bool(reader))]
