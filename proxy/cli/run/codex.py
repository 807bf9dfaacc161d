"""Codex, which takes its base URL from a provider in its settings, and `-c` to override them."""

import json
import tomllib
from pathlib import Path
from typing import Any

from proxy.cli.run.apis import OPENAI_URL
from proxy.cli.run.launch import Launch
from proxy.core.errors import ConfigError
from proxy.server.private import TICKET_HEADER
from proxy.settings import overlay

_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_OWN_PROVIDER = "ctxmode"
_TICKET_VARIABLE = "CTXMODE_RUN_TICKET"


def redirect_provider(launch: Launch) -> None:
    settings = _settings(launch)
    name = settings.get("model_provider", "openai")
    usual = settings.get("model_providers", {}).get(name, {}).get("base_url")
    provider: dict[str, object] = {}
    if "--oss" in launch.options or not (usual or name == "openai"):
        raise ConfigError(
            "Codex's built-in providers other than OpenAI cannot be redirected. Leave out --oss "
            "and `model_provider`, and give the server's URL with --upstream."
        )
    if not usual:
        name = _OWN_PROVIDER
        usual, provider = _like_openai(launch, settings.get("openai_base_url"))
    provider |= {
        # Other users can read a command line, so the ticket goes by way of the environment.
        "base_url": launch.base_url(usual, "Codex's base URL", with_ticket=False),
        f"env_http_headers.{TICKET_HEADER}": _TICKET_VARIABLE,
        "supports_websockets": False,
    }
    launch.environment[_TICKET_VARIABLE] = launch.proxy.ticket
    overrides = {f"model_providers.{name}.{key}": value for key, value in provider.items()}
    overrides |= {"model_provider": name, "features.enable_request_compression": False}
    end = len(launch.options)
    launch.arguments[end:end] = [
        f"--config={key}={json.dumps(value)}" for key, value in overrides.items()
    ]


def _like_openai(launch: Launch, configured_url: str | None) -> tuple[str, dict[str, object]]:
    """The URL and settings of Codex's built-in provider, which cannot itself be changed."""
    environment = launch.environment
    provider: dict[str, object] = {
        "env_http_headers.OpenAI-Organization": "OPENAI_ORGANIZATION",
        "env_http_headers.OpenAI-Project": "OPENAI_PROJECT",
    }
    usual = environment.get("OPENAI_BASE_URL") or OPENAI_URL
    if environment.get("CODEX_API_KEY"):
        provider["env_key"] = "CODEX_API_KEY"
    elif (login := launch.ask("login", "status")).returncode == 0:
        provider["requires_openai_auth"] = True
        # A ChatGPT token is not for the server that OPENAI_BASE_URL names for other programs.
        if "using ChatGPT" in login.stdout + login.stderr:
            usual = _CHATGPT_URL
    elif environment.get("OPENAI_API_KEY"):
        provider["env_key"] = "OPENAI_API_KEY"
    elif (launch.upstream or configured_url or usual) == OPENAI_URL:
        raise ConfigError("Codex is not logged in. Run `codex login`, or set OPENAI_API_KEY.")
    usual = configured_url or usual
    # By this name Codex knows that the server has OpenAI's extras, such as its compaction.
    is_openai = (launch.upstream or usual) in (OPENAI_URL, _CHATGPT_URL)
    return usual, provider | {"name": "OpenAI" if is_openai else _OWN_PROVIDER}


def _settings(launch: Launch) -> dict[str, Any]:
    """The user's file, then the profile's, then the command line."""
    home = Path(launch.environment.get("CODEX_HOME") or Path.home() / ".codex")
    profiles = [f"{name}.config.toml" for name in launch.values_of("-p", "--profile")]
    settings: dict[str, Any] = {}
    for name in ("config.toml", *profiles):
        settings = overlay(settings, _read_file(home / name))
    for override in launch.values_of("-c", "--config"):
        settings = overlay(settings, _read_override(override))
    return settings


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _read_override(override: str) -> dict[str, Any]:
    """`a.b=value`. As in Codex, a value that is not TOML is taken as text."""
    path, _, text = override.partition("=")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        value = text.strip()
    first, *rest = path.strip().split(".")
    for key in reversed(rest):
        value = {key: value}
    return {first: value}
