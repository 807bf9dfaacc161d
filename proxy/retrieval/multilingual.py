"""Matching a question to passages in another language, by a table of multilingual word vectors."""

from array import array
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from proxy.core.memo import Memo
from proxy.retrieval.embeddings import Vectors, normalised
from proxy.retrieval.index import Index
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.query import Query
from proxy.retrieval.vector_files import PIECES, TABLE, VectorsUnavailable

_MOST_ASKED = 32
"""Of a longer question, only this many of the rarest pieces are looked for."""
_COMMON = 7.0
"""A piece whose surprisal, in nats, is below this is a function word or an ending."""
_LENGTH_POWER = 0.3
"""A long passage has a good match for any word by chance, so its score is damped."""
_AT_ONCE = 4096
"""How many vectors are unpacked at a time, which bounds a request's memory."""


class MultilingualVectors:
    """A vector for each piece of a word, in one space for all languages.

    The table is mapped and not read, so workers share it and hold only the rows in use.
    """

    def __init__(self, folder: Path) -> None:
        try:
            self._table = np.asarray(np.load(folder / TABLE, mmap_mode="r"))
            self._splitter = SentencePieceProcessor(model_proto=(folder / PIECES).read_bytes())
        except (OSError, EOFError, ValueError, RuntimeError) as error:
            raise VectorsUnavailable(f"{folder} is damaged, so fetch it anew: {error}") from error
        if self._table.ndim != 2 or len(self._table) != len(self._splitter):
            raise VectorsUnavailable(f"the files in {folder} do not belong together")
        self._pieces: Memo[tuple[bytes, int], bytes] = Memo(32_000_000, lambda ids: 200 + len(ids))

    def nearness(self, index: Index, query: Query) -> Vectors:
        """For each passage, how far its words stand out as translations of the question's.

        Each piece of the question takes its best cosine in a passage, less the mean of that over
        all passages. What is positive is added up, and a rare piece counts for more.
        """
        asked, weights = self._telling_pieces(query.search_text)
        pieces, lengths = self._pieces_of(index)
        is_used = np.zeros(len(self._table), np.bool_)
        is_used[pieces] = True
        places = (is_used.cumsum(dtype=np.int32) - 1)[pieces]
        starts = lengths.cumsum() - lengths

        scores = np.zeros(len(lengths), np.float32)
        all_cosines = self._cosines(asked, np.flatnonzero(is_used))
        for weight, cosines in zip(weights, all_cosines, strict=True):
            best = np.maximum.reduceat(cosines[places], starts)
            scores += weight * np.maximum(best - best.mean(), 0)
        damped: Vectors = scores / (lengths.astype(np.float32) + 5) ** _LENGTH_POWER
        return damped

    def _telling_pieces(self, question: str) -> tuple[Numbers, Vectors]:
        """The pieces worth looking for, and the weight of each."""
        pieces = np.unique(self._split([question])[0])
        surprisals = [-self._splitter.get_score(piece) for piece in pieces.tolist()]
        weights = np.array(surprisals, np.float32) - _COMMON
        rarest = np.argsort(-weights, kind="stable")[:_MOST_ASKED]
        telling = rarest[weights[rarest] > 0]
        return pieces[telling], weights[telling]

    def _pieces_of(self, index: Index) -> tuple[Numbers, Numbers]:
        """The pieces of all passages in one run, and how many each passage has."""
        sources, identities = (index.traits[name].tolist() for name in ("source", "identity"))
        keys = list(zip(map(index.digests.__getitem__, sources), identities, strict=True))
        known = self._pieces.get_many(keys)
        new = [index.passages[at] for at, ids in enumerate(known) if ids is None]
        split = iter(self._split([f"{passage.title} {passage.wording}" for passage in new]))
        packed = [
            ids or self._pieces.put(key, array("i", next(split)).tobytes())
            for key, ids in zip(keys, known, strict=True)
        ]
        pieces = np.frombuffer(b"".join(packed), np.int32)
        return pieces.astype(np.int64), np.array([len(ids) // pieces.itemsize for ids in packed])

    def _split(self, texts: list[str]) -> list[list[int]]:
        """At least one piece of each. JSON can carry a lone surrogate, which would be refused."""
        readable = [text.encode(errors="replace").decode() for text in texts]
        split = self._splitter.encode(readable, num_threads=1) if texts else []
        return [pieces or [self._splitter.unk_id()] for pieces in split]

    def _cosines(self, asked: Numbers, others: Numbers) -> Vectors:
        """A row for each asked piece, and a column for each of the others."""
        ours = self._vectors(asked)[:, None, :]
        runs = [others[at : at + _AT_ONCE] for at in range(0, len(others), _AT_ONCE)]
        # `vecdot` rather than `@`, which would wake BLAS threads that spin.
        return np.concatenate([np.vecdot(ours, self._vectors(run)) for run in runs], axis=1)

    def _vectors(self, pieces: Numbers) -> Vectors:
        return normalised(self._table[pieces].astype(np.float32))
