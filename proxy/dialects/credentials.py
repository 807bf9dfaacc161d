"""Finding the credentials that a body holds, such as the token and headers of an MCP server."""

import re
from collections.abc import Iterator

from proxy.core.redaction import MASK, Credential

SECRET_NAME = re.compile(
    r"(?:.*[-_])?(?:authorization|password|secret|connection_string|sig"
    r"|(?:api|access|secret|private|subscription)[-_]?key"
    r"|(?:api|access|auth|authorization|bearer|refresh|session)[-_]?token)",
    re.IGNORECASE,
)
_SECRET_PARAMETER = re.compile(f"{SECRET_NAME.pattern}|key|token|code", re.IGNORECASE)
# Below these, every value is a secret, whatever it is called.
_HOLDER = re.compile(r"(?:.*_)?(?:headers|secrets|credentials|authentication)", re.IGNORECASE)
_LABELS = ("type", "name", "domain")
# A schema only describes values, and what a model wrote is part of the conversation.
_DESCRIPTIONS = frozenset({"properties", "input_schema", "schema", "input", "input_examples"})
_LOGIN = re.compile(r"(?<=://)[^/?#@]*(?=@)")
_PARAMETER = re.compile(r"(?<![^?&])([^?&=]{1,100})=[^&#]+")


def credentials_in(value: object, name: str) -> tuple[Credential, ...]:
    """Those in one decoded field or item, which is called `name`."""
    return tuple(_find(value, name, name, is_held=False))


def without_secret_parameters(url: str) -> str:
    """A URL or a query string, with the values masked that may be keys."""

    def masked(pair: re.Match[str]) -> str:
        return f"{pair[1]}={MASK}" if _SECRET_PARAMETER.fullmatch(pair[1]) else pair[0]

    return _PARAMETER.sub(masked, _LOGIN.sub(MASK, url))


def _find(value: object, name: str, path: str, is_held: bool) -> Iterator[Credential]:
    if isinstance(value, str) and value and value != MASK:
        if (is_held and name not in _LABELS) or SECRET_NAME.fullmatch(name[-100:]):
            yield Credential(path, name, value)
        elif name in ("url", "server_url") and value.startswith("http"):
            masked = without_secret_parameters(value)
            if masked != value:
                yield Credential(path, name, value, masked)
        return
    is_held = is_held or _HOLDER.fullmatch(name[-100:]) is not None
    if isinstance(value, list):
        for at, element in enumerate(value):
            yield from _find(element, name, f"{path}[{at}]", is_held)
    elif isinstance(value, dict):
        for key, member in value.items():
            if key not in _DESCRIPTIONS:
                yield from _find(member, key, f"{path}.{key[:60]}", is_held)
