"""Which upstream serves a model, and which key it is given."""

import os
import re
from collections.abc import Mapping
from typing import Literal

from yarl import URL

from proxy.core.errors import ConfigError, ProxyError
from proxy.core.model import ECHO
from proxy.upstream.headers import with_key, without_key
from proxy.upstream.options import RouteOptions, match

Caller = Literal["operator", "local", "stranger"]
"""`operator` for a command or a holder of a client key: the key in such a request is the
operator's own, for the default upstream. The other two bring their own keys; `local` is a
program on this machine."""

RouteKind = Literal["http", "litellm", "echo"]

_AZURE_ROOT = re.compile(r"(?<!/)/openai(?:/.*)?$")


class KeyNotLent(ProxyError):
    status = 403
    code = "key_not_lent"


class Route:
    """An upstream. Only the operator's settings and commands make one."""

    def __init__(
        self,
        url: str,
        options: RouteOptions | None = None,
        is_home: bool = True,
        kind: RouteKind = "http",
    ) -> None:
        self._base = URL(url)
        self.kind = kind
        self.address = str(self._base.with_query(None).with_fragment(None)).rstrip("/")
        """Without the query, which may hold a key, so it is safe to show and store."""
        self.options = options or RouteOptions()
        self.is_home = is_home
        """It is where the proxy stands in for: keys are meant for it without anyone saying so."""
        self.key = os.environ.get(self.options.key_env or "", "").strip()

    @property
    def is_openai(self) -> bool:
        return self._base.host == "api.openai.com"

    def url(self, path: str, query: str) -> URL:
        query = "&".join(filter(None, (self._base.raw_query_string, query)))
        # Azure's clients give the whole path, whatever part of it the base URL has as well.
        base = _AZURE_ROOT.sub("", self.address) if path.startswith("openai/") else self.address
        return URL(f"{base}/{path}?{query}" if query else f"{base}/{path}", encoded=True)

    def as_home(self) -> Route:
        """The same upstream, for a key that is known to be meant for it."""
        return Route(str(self._base), self.options, is_home=True, kind=self.kind)

    def check_caller(self, caller: Caller) -> None:
        if caller == "stranger" and self.options.holds_key:
            raise KeyNotLent(
                "This model is reached with a key that the proxy holds. Without client keys, it "
                "is lent only to programs on the proxy's own machine, and never to a web page."
            )

    def check_key(self) -> None:
        if self.options.key_env and not self.key:
            raise ConfigError(f"{self.options.key_env}, the key for {self.address}, is not set")

    def takes_key_of(self, caller: Caller) -> bool:
        named = self.options.caller_key and caller != "operator"
        return not self.options.key_env and (self.is_home or named)

    def signed(
        self, headers: Mapping[str, str], query: str, caller: Caller
    ) -> tuple[Mapping[str, str], str]:
        """A request's headers and query, with the one key that is meant for this upstream."""
        self.check_caller(caller)
        if self.takes_key_of(caller):
            return headers, query
        self.check_key()
        return with_key(headers, self.key), without_key(query)


class Routes:
    """The upstreams that the settings name."""

    def __init__(self, upstream: str, configured: Mapping[str, RouteOptions]) -> None:
        self.default = Route(upstream)
        self.configured = {
            pattern: self._route(upstream, options) for pattern, options in configured.items()
        }
        self.hold_keys = any(options.holds_key for options in configured.values())
        self._echo = Route(upstream, kind="echo")

    def _route(self, upstream: str, options: RouteOptions) -> Route:
        if options.provider:
            url = options.url or f"litellm://{options.provider}"
            return Route(url, options, is_home=False, kind="litellm")
        url = options.url or upstream
        return Route(url, options, is_home=Route(url).address == self.default.address)

    def for_model(self, name: str) -> Route:
        if name == ECHO:
            return self._echo
        return (self.configured and match(name, self.configured)) or self.default

    def for_vendor(self, vendor: str) -> Route:
        """The upstream for a call from a vendor's SDK that names no model, such as a listing."""
        if vendor != "anthropic":
            return self.for_model("")
        named = (route for name, route in self.configured.items() if "claude" in name.lower())
        return next(named, self.for_model(""))

    def lists_only_echo(self, has_key: bool) -> bool:
        """OpenAI shows no models without a key, and a front end offers only listed ones."""
        route = self.for_model("")
        return route.is_openai and not (has_key or route.key)

    def for_record(self, model: str, address: str) -> Route:
        """The way back to an upstream. If the settings no longer name it, it gets no key."""
        if model == ECHO:
            return self._echo
        routes = (self.for_model(model), self.default, *self.configured.values())
        known = next((route for route in routes if route.address == address), None)
        return known or Route(address, is_home=False)
