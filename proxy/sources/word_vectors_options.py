"""The `word_vectors` settings."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from proxy.core.options import Options

Folder = Annotated[Path, AfterValidator(Path.expanduser)]


class WordVectorOptions(Options):
    """The word vectors that match a question to text in another language. See languages.md."""

    enabled: bool = True
    """They are fetched when a request first needs them. With `false`, never."""
    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The model on the Hugging Face hub that they are taken from."""
    folder: Folder | None = None
    """In place of the hub: a folder with the model's files, or one that `download` made."""
    cache_dir: Folder | None = None
    """Where they are kept. By default, ctxmode's folder among the user's caches."""
