"""What the `anchor` and `rewrite` commands share."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proxy.cli.options import warn_if_unreached

if TYPE_CHECKING:
    from proxy.cli.rewrite.rewriter import Rewriter
    from proxy.settings import Settings
    from proxy.sources.anchors.store import AnchorStore

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
CHECKS = (
    "refusal",
    "remark",
    "length",
    "language",
    "structure",
    "code",
    "links",
    "figures",
    "terms",
)
model_option = click.option("--model", default="gpt-5-mini", show_default=True)
upstream_option = click.option("--upstream", metavar="URL", help="The model server's base URL.")


def read_text(file: Path) -> str:
    from proxy.text.decoding import decode

    return decode(file.read_bytes(), str(file))


@contextlib.contextmanager
def open_anchors(
    settings: Settings, tenant: str | None, *, for_clients: bool = False
) -> Iterator[tuple[AnchorStore, str]]:
    """The store and the tenant."""
    from proxy.app.storage import Storage
    from proxy.sources.anchors.store import AnchorStore

    with Storage(settings) as storage:
        owner = storage.tenant(tenant)
        yield AnchorStore(storage.database), owner
        if for_clients and not tenant:
            warn_if_unreached(storage, owner)


@contextlib.asynccontextmanager
async def open_rewriter(
    settings: Settings, model: str, tenant: str, task: str
) -> AsyncIterator[Rewriter]:
    import logging

    from proxy.app.logs import configure_logs
    from proxy.app.wiring import open_app
    from proxy.cli.rewrite.rewriter import Rewriter

    configure_logs(logging.WARNING)
    async with open_app(settings) as app:
        rewriter = Rewriter(app, model, tenant, task)
        await rewriter.learn_window()
        yield rewriter
