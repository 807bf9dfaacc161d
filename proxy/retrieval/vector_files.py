"""The files of the multilingual word vectors: fetching a model, and keeping the part in use."""

import logging
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from proxy.core.body import digest
from proxy.retrieval.embeddings import Vectors, normalised

TABLE = "vectors.npy"
PIECES = "sentencepiece.bpe.model"
_WEIGHTS = "model.safetensors"
_TENSOR = "embeddings.word_embeddings.weight"
_DIMENSIONS = 256
"""The directions in which words differ least are noise: matching is better without them."""
_ROWS_AT_ONCE = 10_000
_FAILURES = "failures.txt"
"""A line for each failed fetch, which all workers see."""
_FIRST_PAUSE_SECONDS = 60
_MOST_DOUBLINGS = 10


class VectorsUnavailable(Exception):
    """The word vectors could not be fetched or read. Its message says why."""


@dataclass(frozen=True, slots=True)
class VectorFiles:
    """Where one model's word vectors come from, and where they are kept."""

    model: str
    """Its name on the Hugging Face hub."""
    source: Path | None
    """A folder to take them from, in place of the hub."""
    cache: Path

    @property
    def folder(self) -> Path:
        """The folder with the compact table. The source may already be such a one."""
        if self.source and (self.source / TABLE).is_file():
            return self.source
        origin = self.source.resolve() if self.source else Path(self.model)
        return self.cache / f"{origin.name}-{digest(bytes(origin)).hex()[:8]}"

    @property
    def ready(self) -> bool:
        return (self.folder / TABLE).is_file()

    @property
    def is_paused(self) -> bool:
        """Whether a fetch failed too lately to try again. Each failure doubles the pause."""
        failures = self.folder / _FAILURES
        if not failures.is_file():
            return False
        doublings = min(failures.read_bytes().count(b"\n") - 1, _MOST_DOUBLINGS)
        pause: float = _FIRST_PAUSE_SECONDS * 2.0**doublings
        return time.time() < failures.stat().st_mtime + pause

    def lock(self) -> FileLock:
        """The lock that lets one process at a time fetch them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "fetching.lock")

    def fetch(self, *, quietly: bool = False) -> None:
        """Make the compact table. The caller holds the lock."""
        scratch = self.folder / "download"
        try:
            _compact(self.source or _downloaded(self.model, scratch, quietly), self.folder)
        # The hub's client, its HTTP library and the two file readers share no class of error.
        except Exception as error:
            # The hub's client wraps what went wrong in general advice.
            inner = error.__cause__ or error
            cause = next(iter(str(inner).splitlines()), type(inner).__name__)
            with (self.folder / _FAILURES).open("a", encoding="utf-8") as failures:
                failures.write(f"{cause}\n")
            raise VectorsUnavailable(f"{self.source or self.model}: {cause}") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _downloaded(model: str, folder: Path, quietly: bool) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if quietly:
        # The client writes straight to standard error, which is the server's log.
        disable_progress_bars()
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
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
