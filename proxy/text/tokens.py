"""Counting tokens offline."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import splintr

from proxy.core.body import digest
from proxy.core.errors import ConfigError
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.threads import checkpoint

# Han, kana and hangul: scripts that many vocabularies spell out byte by byte.
_DENSE_SCRIPT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_SLICE = 8000
# In OpenAI's vocabularies, no token runs from a letter or a digit into one of these marks.
_UP_TO_TOKEN_END = re.compile(r".+[^\W_](?=[ \n,.，。])", re.S)
_MODEL_SLICE = 50_000
_ID_BYTES = 4
_NO_WORD = "Zxqvbn"


@functools.cache
def _encoding(name: str) -> splintr.AnyTokenizer:
    encoding = splintr.Tokenizer.from_pretrained(name)
    # Most of the loading is put off until a word takes several tokens. No request should wait then.
    encoding.encode_flat(_NO_WORD)
    return encoding


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """Exact counts for OpenAI's models. Special-token text counts as ordinary text."""

    name: str

    def count(self, text: str) -> int:
        # No other thread runs during a call, so a long text takes several.
        if len(text) > _SLICE:
            return sum(map(self.count, _slices(text)))
        # Nearly all slow work counts tokens, so this is where it learns that it should stop.
        checkpoint()
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # a lone surrogate would be refused
        if "<|" in text:
            return len(_encoding(self.name).encode_ordinary(text))
        return len(_encoding(self.name).encode_flat(text)) // _ID_BYTES


def _slices(text: str) -> Iterator[str]:
    """Pieces whose counts add up to the text's, unless it has no break for a whole slice."""
    start = 0
    while len(text) - start > _SLICE:
        found = _UP_TO_TOKEN_END.match(text, start, start + _SLICE)
        stop = found.end() if found else start + _SLICE
        yield text[start:stop]
        start = stop
    yield text[start:]


O200K = Vocabulary("o200k_base")
CL100K = Vocabulary("cl100k_base")


class ModelVocabulary:
    """Exact counts from a model's own `tokenizer.json`."""

    def __init__(self, file: Path) -> None:
        import tokenizers

        try:
            data = file.read_bytes()
            self._tokenizer = tokenizers.Tokenizer.from_buffer(data)
        except OSError as error:
            raise ConfigError(f"cannot read {file}: {error.strerror}") from None
        except ValueError as error:
            raise ConfigError(f"{file} is not a tokenizer.json: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.name = f"file-{digest(data).hex()[:12]}"

    def count(self, text: str) -> int:
        # Unlike `encode`, this lets other threads run. One slice at a time bounds its memory.
        encode = self._tokenizer.encode_batch_fast
        total = 0
        for start in range(0, len(text), _MODEL_SLICE):
            checkpoint()
            piece = text[start : start + _MODEL_SLICE]
            total += len(encode([piece], add_special_tokens=False)[0])
        return total


@functools.cache
def tokenizer_named(name: str, folder: Path) -> Tokenizer:
    """A built-in vocabulary, or a file. A relative path starts from `folder`."""
    built_in = {vocabulary.name: vocabulary for vocabulary in (O200K, CL100K)}
    return built_in.get(name) or ModelVocabulary(folder / Path(name).expanduser())


@dataclass(frozen=True, slots=True)
class Estimate:
    """A deliberately high count, for a model whose vocabulary is not at hand."""

    scale: float = 1.2
    per_dense_character: float = 0.6
    base: Tokenizer = O200K

    @property
    def name(self) -> str:
        base = "" if self.base is O200K else f":{self.base.name}"
        return f"estimate:{self.scale:g}:{self.per_dense_character:g}{base}"

    def count(self, text: str) -> int:
        dense = dense_characters(text) * self.per_dense_character
        return math.ceil(self.base.count(text) * self.scale + dense)


_counts: Memo[tuple[str, str], int] = Memo(1_500_000, lambda tokens: 40 + tokens)


def count_each(texts: Sequence[str], tokenizer: Tokenizer) -> int:
    """The total size of texts that come again and again. Each is counted only once."""
    name = tokenizer.name
    keys = [(name, text) for text in texts]
    known = zip(keys, _counts.get_many(keys), strict=True)
    return sum([size or _counts.put(key, tokenizer.count(key[1])) for key, size in known])


def dense_characters(text: str) -> int:
    return 0 if text.isascii() else sum(map(len, _DENSE_SCRIPT.findall(text)))


def clip(text: str, tokens: int, tokenizer: Tokenizer) -> str:
    """A start of `text` that fits in `tokens`, with an ellipsis if anything was left off."""
    start = text[: max(tokens, 0) * 10]
    if len(start) == len(text) and tokenizer.count(text) <= tokens:
        return text
    while start and (size := tokenizer.count(start + "…")) > tokens:
        start = start[: min(len(start) - 1, len(start) * tokens // size)]
    return start + "…" if start else ""
