"""Paths, ids and names: the words that a model has to copy, because it cannot guess them."""

import functools
import re
import string

_IN_A_WORD = (string.ascii_letters + string.digits + "_./@:-").encode()
_ALL_ELSE_TO_SPACES = bytes(byte if byte in _IN_A_WORD else 32 for byte in range(256))
_CODED = re.compile(
    r"[A-Za-z0-9]_|_[A-Za-z]|[A-Za-z]\d|\d[A-Za-z]{2}|[a-z][A-Z]|^[A-Z]{5,8}$|^\d{6,}$"
)
_LOCATION = re.compile(r"^(?:/|https?:)[\w./:@-]*\w/\w|\w@\w+\.\w|\w/[\w-]+\.\w{1,5}$")
_FILE = re.compile(
    r"[\w-]{2,}\.(?:py|[jt]sx?|go|rs|java|[ch]|cpp|rb|sh|md|txt|json|ya?ml|toml|csv|sql)"
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT")
_SHORTEST, _LONGEST = 4, 200
_JOINS = re.compile(r"[./@:]")


def identifiers(text: str) -> frozenset[str]:
    data = text.encode(errors="replace").replace(b"\\n", b" ").replace(b"\\t", b" ")
    # Plain words are most of any text, and would crowd the others out of the cache.
    words = [
        word
        for word in set(data.translate(_ALL_ELSE_TO_SPACES).split())
        if _SHORTEST <= len(word) < _LONGEST and not (word.isalpha() and word.islower())
    ]
    return frozenset().union(*map(_names_in, words))


# Most of a program's output repeats words that it has used before.
@functools.lru_cache(maxsize=30_000)
def _names_in(spelling: bytes) -> tuple[str, ...]:
    word = spelling.decode().rstrip(".:-/").lstrip(".@:-")
    if _TIMESTAMP.match(word):
        return ()
    if (("/" in word or "@" in word) and _LOCATION.search(word)) or _FILE.fullmatch(word):
        return (word,)
    return tuple([name for name in _JOINS.split(word) if len(name) > 3 and _CODED.search(name)])
