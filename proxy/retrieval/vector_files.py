"""The files of the multilingual word vectors: fetching a model, and keeping the part in use."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from proxy.retrieval.embeddings import Vectors, normalised

TABLE = "vectors.npy"
PIECES = "sentencepiece.bpe.model"
_WEIGHTS = "model.safetensors"
_TENSOR = "embeddings.word_embeddings.weight"
_DIMENSIONS = 256
"""The directions in which words differ least are noise: matching is better without them."""
_ROWS_AT_ONCE = 10_000


class VectorsUnavailable(Exception):
    """The word vectors could not be fetched or read. Its message says why."""


@dataclass(frozen=True, slots=True)
class VectorFiles:
    """Where one model's word vectors come from, and where they are kept."""

    model: str
    """Its name on the Hugging Face hub, or a folder with its files."""
    cache: Path

    @property
    def folder(self) -> Path:
        """The folder with the compact table. One that the user names may already be such a one."""
        named = Path(self.model).expanduser()
        if (named / TABLE).is_file():
            return named
        source = str(named.resolve()) if named.is_dir() else self.model
        return self.cache / f"{named.name}-{hashlib.sha256(source.encode()).hexdigest()[:8]}"

    @property
    def ready(self) -> bool:
        return (self.folder / TABLE).is_file()

    def lock(self) -> FileLock:
        """The lock that lets one process at a time fetch them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "fetching.lock")

    def fetch(self) -> None:
        """Make the compact table. The caller holds the lock."""
        source, scratch = Path(self.model).expanduser(), self.folder / "download"
        try:
            if not source.is_dir():
                source = _downloaded(self.model, scratch)
            _compact(source, self.folder)
        # The hub's client, its HTTP library and the two file readers share no class of error.
        except Exception as error:
            cause = next(iter(str(error).splitlines()), type(error).__name__)
            raise VectorsUnavailable(f"{self.model} could not be fetched: {cause}") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _downloaded(model: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    for name in (PIECES, _WEIGHTS):
        hf_hub_download(model, name, local_dir=folder)
    return folder


def _compact(source: Path, folder: Path) -> None:
    """Keep a model's input table alone: centred, in its main directions, at a byte a number."""
    count = len(SentencePieceProcessor(model_proto=(source / PIECES).read_bytes()))

    def runs() -> Iterator[Vectors]:
        # XLM-R's vocabulary has one special token more than its SentencePiece model, at the start.
        for start in range(1, count + 1, _ROWS_AT_ONCE):
            with safe_open(source / _WEIGHTS, "numpy") as weights:
                rows = weights.get_slice(_TENSOR)[start : min(start + _ROWS_AT_ONCE, count + 1)]
            yield rows.astype(np.float32)

    centre = np.sum([run.sum(axis=0) for run in runs()], axis=0) / np.float32(count)
    spread = np.zeros((len(centre), len(centre)))
    for run in runs():
        unit = normalised(run - centre)
        spread += unit.T @ unit
    directions = np.linalg.eigh(spread).eigenvectors[:, -_DIMENSIONS:].astype(np.float32)
    table = np.concatenate([_as_bytes((run - centre) @ directions) for run in runs()])

    shutil.copyfile(source / PIECES, folder / PIECES)
    # The table comes last and at once, because its presence says that all is ready.
    unfinished = folder / f"unfinished-{TABLE}"
    np.save(unfinished, table)
    unfinished.replace(folder / TABLE)


def _as_bytes(vectors: Vectors) -> NDArray[np.int8]:
    """Each row scaled to fill a byte's range. Only its direction is used."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    scaled: Vectors = vectors * (127 / largest)
    return scaled.round().astype(np.int8)
