"""Starting the server."""

import functools
import ipaddress
import socket
import sys
from urllib.parse import urlsplit

import uvicorn
from uvicorn.supervisors import Multiprocess

from proxy.app.logs import configure_logs
from proxy.app.storage import Storage
from proxy.app.wiring import load_catalog
from proxy.core.errors import ConfigError
from proxy.server.application import Application
from proxy.settings import Settings


def check_startup(settings: Settings) -> None:
    """Find what would stop the server, while it can still be said in one line."""
    load_catalog(settings)
    upstream = urlsplit(settings.upstream)
    if upstream.port == settings.port and _is_own(upstream.hostname or "", settings.host):
        raise ConfigError(f"upstream: {upstream.netloc} is this proxy's own address")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise ConfigError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
    Storage(settings).close()


def _is_own(name: str, host: str) -> bool:
    name, host = ("127.0.0.1" if each == "localhost" else each for each in (name, host))
    try:
        everywhere = ipaddress.ip_address(host).is_unspecified
        return name == host or (everywhere and ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return name == host


def serve(settings: Settings) -> None:
    config = uvicorn.Config(
        functools.partial(_start_worker, settings),
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        # Longer than SDKs keep an idle connection, so that they are the ones to close it.
        timeout_keep_alive=75,
    )
    if settings.workers > 1:
        Multiprocess(config, sockets=[config.bind_socket()]).run()
    else:
        uvicorn.Server(config).run()


def _start_worker(settings: Settings) -> Application:
    configure_logs()
    # While a thread plans a large request, the event loop gets its turn back sooner.
    sys.setswitchinterval(0.001)
    return Application(settings)
