"""Paths, ids and names: the words that a model has to copy, because it cannot guess them."""

import re

_WORD = re.compile(r"[A-Za-z0-9_/][A-Za-z0-9_./@:-]{3,200}")
_CODED = re.compile(
    r"[A-Za-z0-9]_|_[A-Za-z]|[A-Za-z]\d|\d[A-Za-z]{2}|[a-z][A-Z]|^[A-Z]{5,8}$|^\d{6,}$"
)
_LOCATION = re.compile(r"^(?:/|https?:)[\w./:@-]*\w/\w|\w@\w+\.\w|\w/[\w-]+\.\w{1,5}$")
_FILE = re.compile(
    r"[\w-]{2,}\.(?:py|[jt]sx?|go|rs|java|[ch]|cpp|rb|sh|md|txt|json|ya?ml|toml|csv|sql)"
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT")
_JOINS = re.compile(r"[./@:]")


def identifiers(text: str) -> list[str]:
    """Each once, in order of first appearance."""
    text = text.replace("\\n", " ").replace("\\t", " ")
    found: dict[str, None] = {}
    for word in dict.fromkeys(_WORD.findall(text)):
        if word.isalpha() and (word.islower() or word.istitle()):
            continue
        word = word.rstrip(".:-/")
        if _LOCATION.search(word) or _FILE.fullmatch(word):
            found[word] = None
        elif not _TIMESTAMP.match(word):
            names = (name for name in _JOINS.split(word) if len(name) > 3 and _CODED.search(name))
            found.update(dict.fromkeys(names))
    return list(found)
