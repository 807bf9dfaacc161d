"""An upstream's error as plain sentences, whatever shape it came in."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

_LONGEST_ERROR = 20_000
_MOST_SENTENCES = 60
# A shorter run of words may stand in a prompt by chance.
_SHORTEST_QUOTE = 24
# Members that repeat the request, or whose numbers measure nothing.
_UNTELLING = re.compile(r"(?i)input|body|(?:^|.*_)id|.*status(?:_?code)?|created|timestamp")
_SENTENCE_END = re.compile(r"""[.!?;](?:\s|$)|[。！？；\n{}]|["'],\s*["']""")
_QUOTE_MARK = re.compile(r"""["']""")
# Links, tags, paths into the request, ids, and models' names with their versions.
_NAMES = re.compile(
    r"https?://\S+|</?[a-z][^<>]{0,80}>|<\d{3}>|\b\w{1,40}(?:\[\d+\]|\.\d+(?=\.[a-z]))[\w.\[\]]*"
    r"|\b[a-z]+(?:[-/][a-z]+){0,5}-?\d[\w./-]*|\b(?:code|status|http|error|id)\W{1,3}\d[\w-]*",
    re.ASCII,
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")


def sentences_of(error: bytes, prompt: bytes) -> list[str]:
    """In lower case, with names of fields as words. What it quotes from the prompt is left out."""
    pieces = _texts(error[:_LONGEST_ERROR].decode(errors="replace"))
    sentences = (part for piece in pieces for part in _SENTENCE_END.split(piece) if part.strip())
    own = (_unquoted(sentence, prompt) for sentence in islice(sentences, _MOST_SENTENCES))
    return [_NAMES.sub(" ", _CAMEL_HUMP.sub(" ", each).lower()).replace("_", " ") for each in own]


def _texts(error: str) -> Iterator[str]:
    """Every string and named number. A gateway may hold its provider's JSON in a string."""
    waiting: list[tuple[str, object]] = [("", error)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, str):
            value = _decoded(value)
        if isinstance(value, dict):
            waiting += [
                each for each in reversed(value.items()) if not _UNTELLING.fullmatch(each[0])
            ]
        elif isinstance(value, list):
            waiting += [(name, element) for element in reversed(value)]
        elif isinstance(value, str) and not value.isdigit():
            yield value
        elif isinstance(value, int):
            yield f"{name} {value}"


def _decoded(text: str) -> object:
    try:
        return msgspec.json.decode(text) if text.lstrip().startswith(("{", "[")) else text
    except ValueError, RecursionError, msgspec.DecodeError:
        return text


def _unquoted(sentence: str, prompt: bytes) -> str:
    for part in _QUOTE_MARK.split(sentence, maxsplit=8):
        written = part.strip().encode()
        escaped = part.strip().encode("unicode_escape")
        if len(written) >= _SHORTEST_QUOTE and any(form in prompt for form in {written, escaped}):
            sentence = sentence.replace(part, " ")
    return sentence
