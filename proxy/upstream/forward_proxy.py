"""The forward proxy that `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` ask for."""

import functools
import urllib.request

from yarl import URL

from proxy.core.errors import ConfigError


@functools.lru_cache(256)
def forward_proxy(address: str) -> URL | None:
    """The one for this base URL, if any.

    aiohttp's `trust_env` would look it up on a thread for each call, and add logins from `.netrc`.
    """
    url, proxies = URL(address), urllib.request.getproxies_environment()
    given = proxies.get(url.scheme) or proxies.get("all")
    if not given or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = URL(given if "://" in given else f"http://{given}")
    if proxy.scheme not in ("http", "https"):
        raise ConfigError(
            f"The environment names a {proxy.scheme} proxy, and only HTTP ones are supported. "
            f"Set {url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY."
        )
    return proxy
