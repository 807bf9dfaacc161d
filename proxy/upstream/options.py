"""The settings that describe upstreams and their models."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, PositiveFloat

from proxy.core.options import Options, Tokens


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a base URL such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password:
        raise ValueError("a base URL cannot hold a user name or password")
    return url


BaseUrl = Annotated[str, AfterValidator(_check_url)]


class ModelOptions(Options):
    """Facts about a model that the built-in table lacks or has wrong."""

    window: Tokens | None = None
    tokenizer: Literal["o200k_base", "cl100k_base"] | None = None


class Timeouts(Options):
    """In seconds. There is no limit on a whole answer, as long as it keeps coming."""

    connect: PositiveFloat = 10
    silence: PositiveFloat = 600
