"""opencode, whose settings can be overridden with JSON in a variable."""

import json
from typing import Any

from proxy.cli.run.launch import Launch
from proxy.core.errors import ConfigError
from proxy.settings import overlay

_OVERRIDES = "OPENCODE_CONFIG_CONTENT"
_PACKAGES = ("@ai-sdk/openai-compatible", "@ai-sdk/openai", "@ai-sdk/anthropic")


def redirect_providers(launch: Launch) -> None:
    """Redirect each provider that has a base URL, and speaks one of the proxy's dialects."""
    answer = launch.ask("debug", "config")
    if answer.returncode:
        raise ConfigError(f"opencode could not read its settings: {answer.stderr.strip()}")
    redirected = {}
    for name, provider in _object(answer.stdout, "opencode's settings").get("provider", {}).items():
        usual = provider.get("options", {}).get("baseURL")
        if usual and provider.get("npm", f"@ai-sdk/{name}") in _PACKAGES:
            url = launch.base_url(usual, f"opencode's provider {name}")
            redirected[name] = {"options": {"baseURL": url}}
    if redirected:
        given = _object(launch.environment.get(_OVERRIDES) or "{}", _OVERRIDES)
        launch.environment[_OVERRIDES] = json.dumps(overlay(given, {"provider": redirected}))


def _object(text: str, origin: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except ValueError, TypeError:
        raise ConfigError(f"{origin}: expected a JSON object") from None
