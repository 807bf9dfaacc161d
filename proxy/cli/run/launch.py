"""How a program is about to be started."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import click
from pydantic import TypeAdapter, ValidationError

from proxy.core.errors import ConfigError
from proxy.server.private import PrivateProxy
from proxy.upstream.options import BaseUrl

_QUESTION_PATIENCE = 60


class CannotStart(click.ClickException):
    """The program is missing, or may not be run. A shell gives 127 for that."""

    exit_code = 127


class Launch(ExitStack):
    """A program's arguments and environment, which each client's set-up adds to."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        proxy: PrivateProxy,
        upstream: str | None,
    ) -> None:
        super().__init__()
        program = shutil.which(command[0])
        if program is None:
            raise CannotStart(f"{command[0]}: no such program, or it may not be run.")
        self.program, self.arguments = program, list(command[1:])
        self.environment = dict(environment)
        self.proxy = proxy
        self.upstream = upstream
        """The one that ctxmode's own settings name. It replaces each of the program's."""

    def base_url(self, usual: str, origin: str, with_ticket: bool = True) -> str:
        """The proxy's URL to use in place of `usual`, which was read from `origin`."""
        try:
            upstream = self.upstream or TypeAdapter(BaseUrl).validate_python(usual)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ConfigError(f"{origin}: {problem}") from None
        return self.proxy.base_url(upstream, with_ticket)

    @property
    def options(self) -> list[str]:
        """The arguments before `--`. What follows that is never an option."""
        end = self.arguments.index("--") if "--" in self.arguments else None
        return self.arguments[:end]

    def values_of(self, *flags: str) -> list[str]:
        """What the command line gives for an option, as `--name value` or `--name=value`."""
        values = []
        for word, following in zip(self.options, [*self.options[1:], ""], strict=False):
            flag, equals, value = word.partition("=")
            if flag in flags:
                values.append(value if equals else following)
        return values

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Have the program answer a question about its own settings."""
        try:
            return subprocess.run(
                [self.program, *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_QUESTION_PATIENCE,
            )
        except subprocess.TimeoutExpired:
            raise ConfigError(f"`{self.program} {' '.join(arguments)}` did not answer.") from None

    def temporary_file(self, name: str, text: str) -> Path:
        """A file that only this user can read, and that lasts as long as the run."""
        file = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ctxmode-"))) / name
        file.write_text(text, "utf-8")
        return file
