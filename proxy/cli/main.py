"""The `ctxmode` command."""

import importlib
import os
import pkgutil
from typing import Any

import click

from proxy.cli import commands
from proxy.cli.terminal import plain
from proxy.core.errors import ProxyError


class _Commands(click.Group):
    """Finds commands in `cli/commands`, and loads only the one that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProxyError as error:
            raise click.ClickException(plain(str(error))) from None
        except BrokenPipeError:
            raise  # click leaves quietly
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(plain(problem)) from None
        except UnicodeEncodeError as error:
            raise click.ClickException(
                f"{error.object[:60]!a} is not {error.encoding} text."
            ) from None


@click.group("ctxmode", _Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ctxmode")
def main() -> None:
    """A drop-in proxy that fits, trims and archives prompts."""
    # The matrices here are small: more threads would only burn processor time waiting.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
