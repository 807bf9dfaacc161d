"""A file's bytes as a provider's document."""

import msgspec

from proxy.core.body import digest
from proxy.core.errors import BadRequest
from proxy.core.protocols import KeyValueStore
from proxy.extraction.extract import extract
from proxy.extraction.formats import EDITION, Extracted
from proxy.sources.providers import Document
from proxy.sources.providers.secrets import without_secrets
from proxy.text.decoding import decode

_MARKDOWN = (".md", ".markdown", ".mdx")
_KEPT_FOR = 30 * 24 * 3600


def plain_document(name: str, data: bytes) -> Document:
    try:
        text = decode(data, name) if data else ""
    except BadRequest:
        return Document(name, "", problem="not plain text")
    text = without_secrets(text.replace("\r\n", "\n"))
    return Document(name, text, is_markdown=name.lower().endswith(_MARKDOWN))


def extracted_document(name: str, data: bytes, reader: str, store: KeyValueStore) -> Document:
    """`store` keeps the text by the file's content, so that a restart reads nothing again."""
    key = f"extracted/{EDITION}/{reader}/{digest(data).hex()}"
    if kept := store.get(key):
        found = msgspec.msgpack.decode(kept, type=Extracted)
    else:
        found = extract(data, reader)
        found = msgspec.structs.replace(found, text=without_secrets(found.text))
        # A failure may be that of a busy machine, so the next start tries again.
        if found.text:
            store.put(key, msgspec.msgpack.encode(found), _KEPT_FOR)
    return Document(name, found.text, problem=found.problem, is_markdown=True)
