"""What would stop the server, found while it can still be said in one line."""

import ipaddress
import socket
from urllib.parse import urlsplit

from proxy.app.modes import load_catalog, open_sources
from proxy.app.storage import SERVER_STORE, Storage
from proxy.app.upstreams import check_upstreams
from proxy.core.errors import ConfigError
from proxy.settings import Settings


def check_startup(settings: Settings) -> None:
    check_settings(settings)
    with Storage(settings) as storage:
        check_exposure(settings, storage)
        open_sources(settings, storage, {})
        storage.disposable(SERVER_STORE)
    check_port(settings)


def check_settings(settings: Settings) -> None:
    check_upstreams(settings, load_catalog(settings))
    upstream = urlsplit(settings.upstream)
    if upstream.port == settings.port and _is_own(upstream.hostname or "", settings.host):
        raise ConfigError(f"upstream: {upstream.netloc} is this proxy's own address")


def check_exposure(settings: Settings, storage: Storage) -> None:
    holding = [name for name, route in settings.routes.items() if route.holds_key]
    if holding and not is_loopback(settings.host) and not storage.client_keys.all():
        raise ConfigError(
            f"The route {holding[0]!r} holds an upstream key, and on {settings.host} anyone could "
            "spend it. Add a client key with `ctxmode keys add NAME`, or listen on 127.0.0.1."
        )


def check_port(settings: Settings) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise ConfigError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_own(name: str, host: str) -> bool:
    name, host = ("127.0.0.1" if each == "localhost" else each for each in (name, host))
    try:
        everywhere = ipaddress.ip_address(host).is_unspecified
        return name == host or (everywhere and ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return name == host
