"""Which headers cross the proxy."""

from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlencode

_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_OF_AN_ACCOUNT = {*_CREDENTIALS, "openai-organization", "openai-project", "anthropic-workspace-id"}
_KEY_PARAMETERS = ("key", "api_key", "api-key")
_ONE_HOP = {
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}
# Cookies belong to the proxy's own origin, and forwarding headers describe the way to it.
_NOT_SENT = _ONE_HOP | {
    "host",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "cookie",
    "forwarded",
}
_NOT_RELAYED = _ONE_HOP | {"date", "server", "set-cookie", "alt-svc", "strict-transport-security"}


def read_headers(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """A request's headers by lower-case name. Most clients send UTF-8, and Node sends Latin-1."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def keys_in(headers: Mapping[str, str], query: str = "") -> list[str]:
    """Every key in a request. An SDK may send a placeholder beside the one that counts."""
    values = [headers[name].strip() for name in _CREDENTIALS if name in headers]
    keys = [value[7:].strip() if value[:7].lower() == "bearer " else value for value in values]
    if query:
        keys += [value for name, value in parse_qsl(query) if name.lower() in _KEY_PARAMETERS]
    return [key for key in dict.fromkeys(keys) if key]


def key_in(headers: Mapping[str, str]) -> str:
    """The caller's key, in whichever header their SDK puts it."""
    return next(iter(keys_in(headers)), "")


def with_key(headers: Mapping[str, str], key: str) -> dict[str, str]:
    """The headers with another key, or none, in the place that the caller's SDK uses for it."""
    place = next((name for name in _CREDENTIALS if name in headers), _CREDENTIALS[0])
    others = {name: value for name, value in headers.items() if name not in _OF_AN_ACCOUNT}
    return (
        {**others, place: f"Bearer {key}" if place == "authorization" else key} if key else others
    )


def key_place(headers: Mapping[str, str], query: str) -> str:
    """Where a request has its key, unless that is the usual place: a header, or `?parameter`."""
    places = [name for name in _CREDENTIALS if name in headers]
    if not places and query:
        places = [f"?{name}" for name, _ in parse_qsl(query) if name.lower() in _KEY_PARAMETERS]
    return next((place for place in places if place != _CREDENTIALS[0]), "")


def with_key_at(
    place: str, key: str, headers: Mapping[str, str], query: str
) -> tuple[dict[str, str], str]:
    """Headers and a query, with this key where `key_place` found another."""
    if key and place.startswith("?") and place[1:].lower() in _KEY_PARAMETERS:
        return dict(headers), "&".join(filter(None, (query, urlencode({place[1:]: key}))))
    marked = {**headers, place: ""} if place in _CREDENTIALS else headers
    return with_key(marked, key), query


def without_key(query: str) -> str:
    """A query string without the key that some providers take there."""
    pairs = query.split("&")
    return "&".join(pair for pair in pairs if pair.partition("=")[0].lower() not in _KEY_PARAMETERS)


def for_upstream(headers: Mapping[str, str]) -> dict[str, str]:
    withheld = _NOT_SENT
    if "," in (named := headers.get("connection", "")):  # it lists further headers for this hop
        withheld = withheld | {name.strip() for name in named.lower().split(",")}
    return {
        name: value
        for name, value in headers.items()
        if name not in withheld and not name.startswith(("x-context-", "x-forwarded-"))
    }


def for_client(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    named = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in headers]
    withheld = _NOT_RELAYED
    if any(name == "content-encoding" for name, _ in named):
        # The body is decompressed on the way, so these would be untrue.
        withheld = withheld | {"content-encoding", "content-length"}
    return [
        (name, value)
        for name, value in named
        if name not in withheld and not name.startswith("x-context-")
    ]
