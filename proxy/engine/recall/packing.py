"""All that is worked out from a history's text before any question, as bytes for another worker."""

from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from proxy.core.model import Tokenizer
from proxy.engine.own_words import Said, said_in
from proxy.retrieval.contents import Contents
from proxy.retrieval.kept import keep


class _Packed(msgspec.Struct):
    contents: Contents
    said: list[Said | None]
    """For each message."""


def pack(contents: Contents, tokenizer: Tokenizer) -> bytes:
    said = said_in.get_many([(digest, tokenizer.name) for digest in contents.digests])
    return msgspec.msgpack.encode(_Packed(contents, said), enc_hook=_write_array)


def restore(data: bytes | memoryview, tokenizer: Tokenizer) -> Contents:
    """Put what was packed into this process's memory, where the steps look for it."""
    packed = msgspec.msgpack.decode(data, type=_Packed, dec_hook=_read_array)
    keep(packed.contents, tokenizer)
    for digest, said in zip(packed.contents.digests, packed.said, strict=True):
        if said:
            said_in.put((digest, tokenizer.name), said)
    return packed.contents


def _write_array(array: Any) -> tuple[object, bytes]:
    """Its layout and its bytes. `np.save` writes a header that is slow to read."""
    return dtype_to_descr(array.dtype), array.tobytes()


def _read_array(_: type, written: list[Any]) -> Any:
    layout, data = written
    return np.frombuffer(data, descr_to_dtype(layout))
