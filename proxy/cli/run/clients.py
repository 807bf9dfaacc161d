"""The clients that ctxmode knows, and how each is pointed at a proxy."""

from collections.abc import Callable
from pathlib import Path

from proxy.cli.run import claude, codex, opencode
from proxy.cli.run.apis import ANTHROPIC, OPENAI_URL, Api
from proxy.cli.run.launch import Launch

_OPENAI_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_LOOPBACK = ("127.0.0.1", "localhost")

_SetUp = tuple[Callable[[Launch], None], ...]

# By the program's name. Variables come first, and then what a client's own files would override.
_CLIENTS: dict[str, _SetUp] = {
    "claude": (ANTHROPIC.redirect, claude.redirect_settings),
    "codex": (codex.redirect_provider,),
    "opencode": (
        opencode.redirect_providers,
        Api(OPENAI_URL, ("OPENAI_BASE_URL",)).redirect,
        Api("https://api.anthropic.com/v1", ("ANTHROPIC_BASE_URL",)).redirect,
    ),
    "aider": (
        Api(OPENAI_URL, _OPENAI_VARIABLES, fallback_only=True).redirect,
        Api(
            ANTHROPIC.default,
            ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
            adds="/v1",
            fallback_only=True,
        ).redirect,
        Api("https://api.deepseek.com/beta", ("DEEPSEEK_API_BASE",)).redirect,
        Api("https://openrouter.ai/api/v1", ("OPENROUTER_API_BASE",)).redirect,
    ),
}
_OPENAI = Api(OPENAI_URL, _OPENAI_VARIABLES)
_ANY_PROGRAM: _SetUp = (
    _OPENAI.check_env_file,
    ANTHROPIC.check_env_file,
    _OPENAI.redirect,
    ANTHROPIC.redirect,
)


def point_at_proxy(launch: Launch) -> None:
    for redirect in _CLIENTS.get(Path(launch.program).stem.lower(), _ANY_PROGRAM):
        redirect(launch)
    _bypass_web_proxies(launch.environment)


def _bypass_web_proxies(environment: dict[str, str]) -> None:
    """Keep loopback from any `HTTP_PROXY`. Programs differ in which spelling they read first."""
    names = ("no_proxy", "NO_PROXY")
    listed = [host.strip() for name in names for host in environment.get(name, "").split(",")]
    # The wildcard counts only when it stands alone.
    hosts = ["*"] if "*" in listed else dict.fromkeys(filter(None, [*listed, *_LOOPBACK]))
    environment.update(dict.fromkeys(names, ",".join(hosts)))
