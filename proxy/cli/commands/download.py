from typing import TYPE_CHECKING

import click

from proxy.cli.options import with_settings
from proxy.cli.terminal import say

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("download")
@with_settings()
def command(settings: Settings) -> None:
    """Fetch the word vectors that match across languages.

    A server fetches them by itself when it first needs them. Run this when you build an image, or
    before a machine goes offline.
    """
    from proxy.retrieval.multilingual import MultilingualVectors
    from proxy.retrieval.vector_files import VectorsUnavailable
    from proxy.sources.word_vectors import files_for

    if not settings.word_vectors.enabled:
        raise click.ClickException("`word_vectors.enabled` is false, so they would not be used.")
    files = files_for(settings.word_vectors)
    try:
        if not files.ready:
            with files.lock():
                if not files.ready:
                    files.fetch()
        MultilingualVectors(files.folder)
    except VectorsUnavailable as error:
        raise click.ClickException(f"No word vectors: {error}") from None
    say(f"The word vectors are in {files.folder}")
