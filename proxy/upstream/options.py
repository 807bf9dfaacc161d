"""The settings that describe upstreams and their models."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from proxy.core.options import Options, Tokens


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a base URL such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password:
        raise ValueError("a base URL cannot hold a user name or password")
    return url


def _check_variable(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("expected the name of an environment variable, not the key itself")
    return name


BaseUrl = Annotated[str, AfterValidator(_check_url)]


class ModelOptions(Options):
    """Facts about a model that the built-in table lacks or has wrong."""

    window: Tokens | None = None
    """Input and output together. If the server reports a smaller one, that applies."""
    tokenizer: str | None = None
    """`o200k_base`, `cl100k_base`, or the path of the model's `tokenizer.json`."""
    breakpoints: bool = True
    """False for a gateway that serves a provider's model but rejects its cache markers."""


class RouteOptions(ModelOptions):
    """Where the models that match a name or pattern are served."""

    url: BaseUrl | None = None
    """Its base URL. By default `upstream`, or with `provider` the provider's usual one."""
    key_env: Annotated[str, AfterValidator(_check_variable)] | None = None
    """The environment variable that holds the key for this upstream."""
    caller_key: bool = False
    """Callers' own keys are meant for this upstream."""
    mode: Annotated[str, BeforeValidator(lambda mode: "off" if mode is False else mode)] = ""
    """For requests that name none."""
    provider: str | None = None
    """LiteLLM's name for a provider whose format it translates chat completions into."""
    model: str | None = None
    """The provider's name for the model."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Further arguments for LiteLLM, such as `api_version` or `aws_region_name`."""

    @property
    def holds_key(self) -> bool:
        # LiteLLM finds credentials by itself, in variables, files and cloud roles.
        return bool(self.key_env or self.provider)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.key_env and self.caller_key:
            raise ValueError("give `key_env` or `caller_key`, not both")
        if (self.model or self.params) and not self.provider:
            raise ValueError("`model` and `params` need a `provider`")
        return self


def match[T](name: str, by_pattern: Mapping[str, T]) -> T | None:
    """The entry of exactly this name, or else the first whose pattern, such as `qwen*`, fits."""
    if name in by_pattern:
        return by_pattern[name]
    fits = (
        fit for pattern, fit in by_pattern.items() if fnmatchcase(name.lower(), pattern.lower())
    )
    return next(fits, None)


class Timeouts(Options):
    """In seconds. There is no limit on a whole answer, as long as it keeps coming."""

    connect: PositiveFloat = 10
    """Seconds to reach the upstream."""
    silence: PositiveFloat = 600
    """Seconds for which the upstream may send nothing."""
