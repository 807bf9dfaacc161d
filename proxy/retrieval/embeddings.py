"""Turning texts into vectors whose dot product says how alike they are in meaning."""

import asyncio
import functools
import importlib.util
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import splintr
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DIMENSIONS = 256
_WORD_DIMENSIONS = 128
# A mean over more text than this says nothing new, and the work must stay bounded.
_CHARACTERS_READ = 20_000
# Below this many characters, handing over to a thread costs more than the work.
_INLINE_CHARACTERS = 2_000
_loading = threading.Lock()


class Embedder(Protocol):
    """A model that gives a vector for a text."""

    @property
    def name(self) -> str:
        """The model's name. Only vectors made under the same name can be compared."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """One row per text, of length one. A text with nothing in it may give zeros."""


class StaticEmbedder:
    """The offline default: the mean of WordLlama's token vectors. It ignores word order."""

    name = "wordllama-l2-supercat-256"

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if _load.cache_info().currsize and sum(map(len, texts)) < _INLINE_CHARACTERS:
            return static_vectors(texts)
        return await asyncio.to_thread(static_vectors, texts)


def static_vectors(texts: Sequence[str]) -> Vectors:
    """What `StaticEmbedder` gives, for code that cannot wait."""
    with _loading:
        tokenizer, table = _load()
    sums = np.zeros((len(texts), DIMENSIONS), np.float32)
    for row, text in zip(sums, texts, strict=True):
        # JSON can carry a lone surrogate, which the tokenizer refuses.
        readable = text[:_CHARACTERS_READ].encode(errors="replace").decode()
        table[tokenizer.encode_raw(readable)].sum(axis=0, dtype=np.float32, out=row)
    return normalised(sums)


def word_pieces(words: Sequence[str]) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """The words' rows in `piece_vectors`, in one run, and how many each word has.

    Words must be plain letters, so that a comma can mark the end of each.
    """
    with _loading:
        tokenizer, _ = _load()
    ids = np.array(tokenizer.encode_raw(" ".join([f"{word} ," for word in words])), np.uint16)
    ends_word = ids == ids[-1:]
    ends = ends_word.nonzero()[0]
    return ids[~ends_word], np.diff(ends, prepend=-1) - 1


@functools.cache
def piece_vectors() -> Vectors:
    """A word's vector is the sum of its pieces', and is longer where the word tells more.

    WordLlama is trained so that the first dimensions make a good vector on their own.
    """
    return _mapped_table()[:, :_WORD_DIMENSIONS].astype(np.float32)


def normalised(vectors: Vectors) -> Vectors:
    """The same rows at length one. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    unit: Vectors = vectors / np.maximum(lengths, np.float32(1e-12))[:, None]
    return unit


def similarities(vectors: Vectors, query: Vectors) -> Vectors:
    """Each row's dot product with one vector. Unlike `@`, it wakes no spinning BLAS threads."""
    products: Vectors = np.vecdot(vectors, query)
    return products


@functools.cache
def _load() -> tuple[splintr.AnyTokenizer, NDArray[np.float16]]:
    file = _folder() / "tokenizers/l2_supercat_tokenizer_config.json"
    return splintr.from_json(str(file)), _mapped_table()


def _mapped_table() -> NDArray[np.float16]:
    """Mapped rather than read, it costs memory only for the rows in use, and workers share it."""
    path = _folder() / f"weights/l2_supercat_{DIMENSIONS}.safetensors"
    # A safetensors file is its header's length, the header, then the data.
    file = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    return file[start:].view("<f2").reshape(-1, DIMENSIONS)


def _folder() -> Path:
    # Importing wordllama would configure logging and may download files; its wheel has both parts.
    spec = importlib.util.find_spec("wordllama")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("wordllama is not installed")
    return Path(spec.origin).parent
