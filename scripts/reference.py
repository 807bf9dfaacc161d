"""Writes docs/cli.md and docs/settings.md from the code. Run it with `make docs`."""

import ast
import inspect
import json
import textwrap
import typing
from itertools import pairwise
from pathlib import Path

import click
from pydantic import BaseModel

from proxy.cli.main import main
from proxy.engine.step import step_types
from proxy.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
_GENERATED = "<!-- Written by scripts/reference.py. Change the code, and run `make docs`. -->"
_SHARED_OPTIONS = ("config", "data_dir", "help")


def cli_page():
    lines = [
        "# Commands",
        _GENERATED,
        "To list the commands, or to see one's options:",
        "```sh\nctxmode --help\nctxmode log --help\n```",
        "Every command takes `--config FILE` and `--data-dir DIR` after its name. The *upstream*\n"
        "is the provider or server that has the model. A *tenant* is the owner of stored data: by\n"
        "default, each API key.",
    ]
    root = click.Context(main, info_name="ctxmode")
    return "\n\n".join([*lines, *_commands(main, root)]) + "\n"


def _commands(group, parent):
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name, terminal_width=100)
        if isinstance(command, click.Group):
            yield from _commands(command, context)
            continue
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
        yield f"## `{usage}`"
        yield inspect.cleandoc(command.help).replace("\b\n", "")
        options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
        rows = [p.get_help_record(context) for p in options if p.name not in _SHARED_OPTIONS]
        if rows:
            yield _table(("Option", "Meaning"), [(f"`{flag}`", text) for flag, text in rows])


def settings_page():
    parts = [
        "# Settings",
        _GENERATED,
        "To check a config file, and serve with it:",
        "```sh\nctxmode doctor --config config/ctxmode.yaml\n"
        "ctxmode serve --config config/ctxmode.yaml\n```",
        "Flags win over variables, which win over the YAML file (`--config` or\n"
        "`CTXMODE_CONFIG`). A key's variable is its name in capitals, with `__` for a dot:\n"
        "`CTXMODE_TIMEOUTS__SILENCE`. Token counts can be written as `8k`.\n"
        "[`config/`](../config) has examples.",
        _table(("Key", "Default", "Meaning"), _fields(Settings)),
        "## Steps",
        "A [mode](modes.md#your-own-modes) is a list of these. The final check follows them all.\n"
        "[Modes](modes.md) explains *cut*, *room*, *share*, *cap* and *prefix*.",
    ]
    for name, step in sorted(step_types().items()):
        parts += [f"### `{name}`", inspect.getdoc(step)]
        if step.model_fields:
            parts.append(_table(("Option", "Default", "Meaning"), _fields(step)))
    return "\n\n".join(parts) + "\n"


def _fields(model, prefix=""):
    meanings = _attribute_docs(model)
    for name, field in model.model_fields.items():
        sections = list(_sections(field.annotation))
        key, meaning = prefix + name, meanings.get(name, "")
        if name == "config":
            continue
        if meaning or not sections:
            yield f"`{key}`", "" if sections else _default(name, field), meaning
        # Providers come in several shapes, which their own page tells apart.
        if len(sections) == 1:
            marker = {dict: ".NAME", tuple: "[]"}.get(typing.get_origin(field.annotation), "")
            yield from _fields(sections[0], f"{key}{marker}.")


def _sections(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)


def _default(name, field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if name == "data_dir" or value in (None, (), {}, ""):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}`"


def _attribute_docs(model):
    docs = {}
    for kind in reversed(model.__mro__):
        if kind.__module__.startswith("proxy."):
            body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
            for field, after in pairwise(body):
                if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                    docs[field.target.id] = after.value.value
    return docs


def _table(header, rows):
    def line(cells):
        return (
            "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
        )

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


PAGES = {"cli.md": cli_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (DOCS / name).write_text(write(), "utf-8")
