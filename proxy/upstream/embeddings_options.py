"""The `embeddings` settings."""

from pydantic import PositiveFloat, SecretStr

from proxy.core.options import Options
from proxy.upstream.options import BaseUrl


class EmbeddingsOptions(Options):
    """An OpenAI-compatible embeddings endpoint, to help rank passages."""

    url: BaseUrl
    model: str
    api_key: SecretStr | None = None
    """Callers' keys are never sent here."""
    timeout: PositiveFloat = 10
    """Seconds that a request waits for it, before going on with the offline ranking."""
