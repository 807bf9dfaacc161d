"""Telling a program on this machine from everyone else, when there are no client keys."""

import ipaddress
from collections.abc import Mapping

from proxy.upstream.routes import Caller

# A browser sets the first two, and a page cannot remove them. A reverse proxy on this machine
# sets one of the others.
_FROM_ELSEWHERE = frozenset(
    {"origin", "sec-fetch-site", "forwarded", "x-forwarded-for", "x-real-ip", "via"}
)


def kind_of_caller(peer: str, headers: Mapping[str, str]) -> Caller:
    host = headers.get("host", "")
    # A page can point a name of its own at this machine, but then that name is the host.
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    is_local = _is_loopback(peer) and (name.lower() == "localhost" or _is_loopback(name))
    return "local" if is_local and _FROM_ELSEWHERE.isdisjoint(headers) else "stranger"


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
