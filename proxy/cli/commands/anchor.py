import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proxy.cli.options import Command, json_option, tenant_option, with_settings
from proxy.cli.rewrite.shared import (
    INPUT_FILE,
    OUTPUT_FILE,
    model_option,
    open_anchors,
    open_rewriter,
    read_text,
    upstream_option,
)
from proxy.cli.terminal import local_time, say, table, write_bytes, write_json
from proxy.core.errors import ProxyError

if TYPE_CHECKING:
    from proxy.settings import Settings
    from proxy.sources.anchors.anchor import Anchor, Version
    from proxy.sources.anchors.store import AnchorStore

task_argument = click.argument("task")


def with_store(action: Command) -> Command:
    """Pass `store` and `tenant`."""

    @tenant_option
    @with_settings()
    @functools.wraps(action)
    def run(settings: Settings, tenant: str | None, **options: Any) -> None:
        with open_anchors(settings, tenant, for_clients=True) as (store, tenant):
            action(store, tenant, **options)

    return run


def _announce(task: str, saved: Version) -> None:
    say(f"The anchor of {task} is at version {saved.version}.")


@click.group("anchor")
def command() -> None:
    """Manage the rules, style and glossary of a task."""


@command.command()
@task_argument
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@model_option
@upstream_option
@tenant_option
@with_settings("upstream")
def build(
    settings: Settings, task: str, files: tuple[Path, ...], model: str, tenant: str | None
) -> None:
    """Learn a style from texts that are written as the outputs should be."""
    import asyncio

    from proxy.sources.anchors.building import Corpus, with_style

    async def digest(tenant: str) -> str:
        async with open_rewriter(settings, model, tenant, task) as rewriter:
            return await rewriter.digest(corpus)

    with open_anchors(settings, tenant, for_clients=True) as (store, tenant):
        corpus = Corpus.of([read_text(file) for file in files])
        style = corpus.style(asyncio.run(digest(tenant)))
        saved = store.change(tenant, task, "build", lambda old: with_style(old, style))
    say(
        f"Paragraphs: {len(corpus.paragraphs):,} used, {corpus.duplicates:,} duplicate, "
        f"{corpus.garbled:,} garbled. Samples: {len(style.samples)}. Terms: {len(style.glossary)}."
    )
    _announce(task, saved)


@command.command("list")
@json_option
@with_store
def list_tasks(store: AnchorStore, tenant: str, as_json: bool) -> None:
    """List the tasks."""
    tasks = store.tasks(tenant)
    if as_json:
        write_json(tasks)
    else:
        table(("task", "version", "segments"), ([*task.values()] for task in tasks))


@command.command()
@task_argument
@click.option("--version", type=int, help="[default: the newest]")
@json_option
@with_store
def show(store: AnchorStore, tenant: str, task: str, version: int | None, as_json: bool) -> None:
    """Print the anchor. With --json, in the form that `edit --file` reads."""
    found = store.find(tenant, task, version)
    if as_json:
        write_json(found.layers)
        return
    rows = (
        (v["version"], local_time(v["created"]), v["note"]) for v in store.history(tenant, task)
    )
    table(("version", "time", "change"), rows)
    say(f"\nVersion {found.version}:\n{found.layers.to_json().rstrip()}")


@command.command()
@task_argument
@click.option("--instruction", help="Set what is to be done with each segment.")
@click.option("--format", "form", help="Set the output format.")
@click.option("--ban", multiple=True, metavar="WORD", help="Add a banned word. Repeatable.")
@click.option("--file", type=INPUT_FILE, help="Replace the anchor with this JSON.")
@with_store
def edit(
    store: AnchorStore,
    tenant: str,
    task: str,
    instruction: str | None,
    form: str | None,
    ban: tuple[str, ...],
    file: Path | None,
) -> None:
    """Change or create an anchor. With no option, in your editor."""
    from msgspec.structs import replace

    from proxy.sources.anchors.anchor import Anchor

    given = {k: text for k, text in (("task", instruction), ("format", form)) if text is not None}
    if not (given or ban or file):
        _announce(task, _edit_by_hand(store, tenant, task))
        return
    whole = Anchor.from_json(read_text(file)) if file else None

    def changed(old: Anchor) -> Anchor:
        new = whole or old
        banned = tuple(dict.fromkeys(new.rules.banned + ban))
        return replace(new, rules=replace(new.rules, banned=banned, **given))

    _announce(task, store.change(tenant, task, "edit", changed))


def _edit_by_hand(store: AnchorStore, tenant: str, task: str) -> Version:
    import tempfile

    from proxy.sources.anchors.anchor import Anchor

    old = store.current(tenant, task)
    with tempfile.NamedTemporaryFile(prefix="anchor-", suffix=".json", delete=False) as file:
        file.write(old.layers.to_json().encode())
    click.edit(filename=file.name)
    try:
        new = Anchor.from_json(read_text(Path(file.name)))
        saved = store.change(tenant, task, "edit", lambda _: new, base=old.version)
    except ProxyError as error:
        raise ProxyError(f"{error} Your edit is kept in {file.name}, for --file.") from None
    Path(file.name).unlink()
    return saved


@command.command()
@task_argument
@click.argument("old", type=int, required=False)
@click.argument("new", type=int, required=False)
@with_store
def diff(store: AnchorStore, tenant: str, task: str, old: int | None, new: int | None) -> None:
    """Compare two versions, by default the last two."""
    say(store.diff(tenant, task, old, new) or "No difference.")


@command.command()
@task_argument
@click.argument("version", type=int, required=False)
@with_store
def rollback(store: AnchorStore, tenant: str, task: str, version: int | None) -> None:
    """Go back to a version, by default the one before. It is saved as a new one."""
    _announce(task, store.rollback(tenant, task, version))


@command.command("import")
@task_argument
@click.argument("file", type=INPUT_FILE)
@click.option("--replace", is_flag=True, help="Remove the terms that the file lacks.")
@click.option(
    "--columns",
    metavar="ROLE=COLUMN,...",
    help="Which columns to read, by heading or number: source=EN,target=DE,avoid=4,note=5.",
)
@click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read.")
@with_store
def import_terms(
    store: AnchorStore,
    tenant: str,
    task: str,
    file: Path,
    replace: bool,
    columns: str | None,
    sheet: str | None,
) -> None:
    """Add the terms in a CSV or .xlsx file to the glossary, as approved."""
    from proxy.sources.anchors.glossary import read_glossary, with_imported

    terms, read = read_glossary(file.read_bytes(), str(file), columns, sheet)
    edit = functools.partial(with_imported, terms=terms, replace=replace)
    saved = store.change(tenant, task, "glossary import", edit)
    say(f"Columns: {', '.join(f'{role}={column}' for role, column in read.items())}")
    say(f"Terms read: {len(terms):,}. The first: {terms[0]}")
    _announce(task, saved)


@command.command("export")
@task_argument
@click.argument("file", type=OUTPUT_FILE, required=False)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@with_store
def export_terms(
    store: AnchorStore, tenant: str, task: str, file: Path | None, force: bool
) -> None:
    """Write the glossary as CSV, with the terms learned from outputs."""
    import sys

    from proxy.sources.anchors.glossary import write_glossary

    data = write_glossary(store.glossary(tenant, task))
    if file and file.is_file() and file.stat().st_size and not force:
        raise ProxyError(f"{file} exists. Name another, or pass --force.")
    if file:
        file.write_bytes(data)
    elif sys.stdout.isatty():
        say(data.decode("utf-8-sig").rstrip())
    else:
        write_bytes(data)


@command.command()
@task_argument
@json_option
@with_store
def report(store: AnchorStore, tenant: str, task: str, as_json: bool) -> None:
    """List the outputs that use a banned word, break a term or failed a check."""
    found = store.report(tenant, task)
    if as_json:
        write_json(found)
        return
    rows = [(x.session, x.segment, x.record, flag) for x in found.flagged for flag in x.flags]
    if rows:
        table(("session", "segment", "record", "fault"), rows)
    say(f"Segments: {found.segments:,}, flagged: {len(found.flagged):,}.")


@command.command()
@task_argument
@click.option("--all", "versions", is_flag=True, help="Erase every version of its anchor too.")
@click.confirmation_option(prompt="Erase this for good?")
@with_store
def reset(store: AnchorStore, tenant: str, task: str, versions: bool) -> None:
    """Erase a task's progress, flags and learned terms."""
    store.reset(tenant, task, versions=versions)
    say(f"Erased {'all' if versions else 'the progress'} of {task}.")
