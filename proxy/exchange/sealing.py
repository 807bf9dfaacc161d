"""Stored work, marked so that it is used only if it is whole and this very code made it."""

import functools
import struct
import unicodedata
from importlib.metadata import version
from pathlib import Path
from zlib import crc32

import proxy
from proxy.core.body import DIGEST_SIZE, digest

_SEAL = struct.Struct(f"<{DIGEST_SIZE}sIQ")
"""Who made it, its checksum, and how many tokens it covers."""
_PACKAGES = ("core", "text", "retrieval", "dialects", "engine")
_LIBRARIES = ("splintr-rs", "tokenizers", "pystemmer", "wordllama", "numpy", "imagesize")


def sealed(tokens: int, work: bytes) -> bytes:
    return _SEAL.pack(_maker(), crc32(work), tokens) + work


def unsealed(value: bytes) -> tuple[int, memoryview] | None:
    """What `sealed` was given, or None if the value cannot be trusted."""
    if len(value) < _SEAL.size:
        return None
    maker, checksum, tokens = _SEAL.unpack_from(value)
    work = memoryview(value)[_SEAL.size :]
    return (tokens, work) if maker == _maker() and checksum == crc32(work) else None


@functools.cache
def _maker() -> bytes:
    """Names all that decides a count or an index, so that no format number has to be raised."""
    root = Path(proxy.__file__).parent
    files = sorted(file for name in _PACKAGES for file in (root / name).rglob("*"))
    sources = [file.read_bytes() for file in files if file.suffix in (".py", ".toml")]
    versions = [unicodedata.unidata_version, *map(version, _LIBRARIES)]
    return digest(b"".join(sources) + " ".join(versions).encode())
