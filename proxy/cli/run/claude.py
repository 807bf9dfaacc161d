"""Claude Code, whose settings can hold a base URL that wins over the environment's."""

import json
from pathlib import Path
from typing import Any

from proxy.cli.run.apis import ANTHROPIC
from proxy.cli.run.launch import Launch
from proxy.core.errors import ConfigError

_VARIABLE = ANTHROPIC.variables[0]


def redirect_settings(launch: Launch) -> None:
    """Override the user's settings with `--settings`, if they name a base URL.

    A project's settings are not read: they must not decide where a key goes before Claude Code
    has asked whether to trust them.
    """
    if launch.values_of("--settings"):
        # Only one such option counts, and it is the user's.
        return
    folder = launch.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    file = Path(folder, "settings.json")
    if usual := _variables_in(file).get(_VARIABLE):
        url = ANTHROPIC.stand_in(launch, str(usual), f"{file}: {_VARIABLE}")
        override = launch.temporary_file("settings.json", json.dumps({"env": {_VARIABLE: url}}))
        launch.arguments[:0] = ["--settings", str(override)]


def _variables_in(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes().strip() or "{}").get("env") or {})
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"{file}: not readable as settings ({error})") from None
