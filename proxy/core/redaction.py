"""Taking secrets out of what is stored or passed on."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from proxy.core.body import Body, Item, digest

MASK = "[redacted]"

# SDKs need some key, so people give local servers words such as "none" or "not-needed".
_STAND_IN = re.compile(r"[A-Za-z_ -]{0,15}|.{0,5}")
_JSON_STRING = rb'"(?:[^"\\]++|\\.)*+"'


class Credential(NamedTuple):
    """A secret that a request's body holds, as the value of a JSON member."""

    path: str
    """Where it stands, such as `tools[0].authorization`."""
    member: str
    value: str
    masked: str = MASK
    """What is stored in its place."""

    @property
    def secrets(self) -> list[str]:
        """The parts of the value that are masked, as an upstream might quote them."""
        secrets, rest = [], self.value.removeprefix("Bearer ")
        for before, after in pairwise(self.masked.split(MASK)):
            rest = rest.removeprefix(before)
            secrets.append(rest.partition(after)[0] if after else rest)
            rest = rest.removeprefix(secrets[-1])
        return secrets


def redact(text: str, secrets: Iterable[str]) -> str:
    """The text without the secrets that it quotes."""
    for secret in secrets:
        if secret in text and not _STAND_IN.fullmatch(secret):
            text = text.replace(secret, MASK)
    return text


def redact_bytes(data: bytes, secrets: Iterable[str]) -> bytes:
    """The same for a response's body, which may spell a secret with JSON's escapes."""
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, secret.replace("/", "\\/"))
        if spelling.encode(errors="replace") in data
    }
    if not spellings:
        return data
    return redact(data.decode(errors="surrogateescape"), spellings).encode(errors="surrogateescape")


def without_credentials(body: Body, credentials: Sequence[Credential]) -> Body:
    """The body with these members masked, and every other byte as it was."""
    masks = {(each.member, each.value): each.masked for each in credentials}
    names = b"|".join({re.escape(msgspec.json.encode(each.member)) for each in credentials})
    members = re.compile(rb"((%b)\s*:\s*)(%b)" % (names, _JSON_STRING))

    def masked_member(found: re.Match[bytes]) -> bytes:
        try:
            masked = masks.get((msgspec.json.decode(found[2]), msgspec.json.decode(found[3])))
        except msgspec.DecodeError, UnicodeDecodeError:
            masked = MASK
        return found[0] if masked is None else found[1] + msgspec.json.encode(masked)

    def masked_piece(piece: Item) -> bytes:
        return members.sub(masked_member, piece)

    head, tail = masked_piece(body.head), masked_piece(body.tail)
    items, digests = list(body.items), list(body.digests)
    for at, item in enumerate(items):
        if members.search(item):
            items[at] = masked_piece(item)
            digests[at] = digest(items[at])
    data = b"".join((head, body.separator.join(items), tail))
    return Body(data, head, items, digests, body.separator, tail)
