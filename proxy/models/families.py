"""Finding the listed models that are nearest to a name, however a provider spells it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_LONGEST_NAME = 200
# Fewer listings than this make no family: their first word may be any word.
_FEWEST_LISTINGS = 6
# Bedrock's region and vendor, as in `us.anthropic.`.
_VENDOR = re.compile(r"^(?:[a-z][a-z-]+\d{0,2}\.(?=[a-z]))+")
# What names a release of one model: a date, Bedrock's revision, or Vertex's `@` part.
_RELEASE = re.compile(r"@.*|-(?:v?\d+:\d+|\d{4}-\d\d-\d\d|\d\d-\d{4}|\d{4,8}|latest)(?![a-z\d])")
# Fireworks writes a version's point as `p`, and many put a `v` before it.
_VERSION_MARK = re.compile(r"(?<=\d)p(?=\d)|(?<![a-z])v(?=\d)")
_SIZE = r"(?<![a-z\d.])[ae]?\d+(?:[.x]\d+)?[bmk](?![a-z])"
_QUANTISATION = r"(?<![a-z])(?:i?q|fp|bf|int)\d+"
_WORD = re.compile(rf"{_SIZE}|{_QUANTISATION}|[a-z]+|\d+")
# An Ollama tag, a price tier such as `:free`, or the marks of weights that anyone can serve.
_OWN_PRICE = re.compile(rf":(?!\d+$)|{_SIZE}|{_QUANTISATION}|gguf|mlx|awq|gptq")
# Larger numbers of millions count parameters.
_STATED_WINDOW = re.compile(r"(?<![a-z\d.])(?:(?P<thousands>[1-9]\d{0,2})k|(?P<millions>[12])m)\b")


class Spelling(NamedTuple):
    """A model's name in parts. `claude-3-opus` and `us.anthropic.claude-opus-3` have the same."""

    brand: str
    version: tuple[int, ...]
    traits: frozenset[str]
    """Its other words, such as `mini` or `70b`."""

    @classmethod
    def of(cls, words: list[str]) -> Spelling:
        brand, *rest = words or [""]
        version = [int(word) for word in rest if word.isdigit() and len(word) <= 2][:2]
        traits = frozenset(word for word in rest if not word.isdigit())
        return cls(brand, (*version, 0)[:2] if version else (), traits)


class Relatives(NamedTuple):
    """Names in the table."""

    names: list[str]
    is_same_model: bool = False


class Families:
    """The table's names, by brand."""

    def __init__(self, names: Iterable[str]) -> None:
        self._brands: dict[str, dict[Spelling, list[str]]] = defaultdict(dict)
        for name in names:
            spelling = Spelling.of(_words(name))
            self._brands[spelling.brand].setdefault(spelling, []).append(name)

    def nearest(self, name: str) -> Relatives:
        """The same model under other names, or else its closest kin. Most names have neither."""
        words = _words(name)
        # A deployment's or a reseller's name may hold a model's after words of its own.
        for start in range(len(words)):
            asked = Spelling.of(words[start:])
            listed = self._brands.get(asked.brand, {})
            if start and (len(asked.brand) < 3 or not asked.version):
                continue
            if asked in listed:
                return Relatives(listed[asked], is_same_model=not start)
            if sum(map(len, listed.values())) >= _FEWEST_LISTINGS and (kin := _kin(asked, listed)):
                return Relatives([name for spelling in kin for name in listed[spelling]])
        return Relatives([])


def base_name(name: str) -> str:
    """A name without its gateway's path, its vendor, or the wrapping of a fine-tuned model."""
    name = name[-_LONGEST_NAME:].lower().rpartition("/")[2]
    return name.split(":")[1] if name.startswith("ft:") else _VENDOR.sub("", name)


def stated_window(name: str) -> int:
    """The window that a name gives, as `-32k` or `[1m]` does, or 0."""
    found = _STATED_WINDOW.search(name)
    if not found:
        return 0
    return int(found["thousands"] or 0) * 1024 + int(found["millions"] or 0) * 1_000_000


def has_own_price(name: str) -> bool:
    """Whether a name shows that what others charge for the model says nothing of this one."""
    return bool(_OWN_PRICE.search(name[-_LONGEST_NAME:].lower()))


def _words(name: str) -> list[str]:
    plain = _RELEASE.sub("", base_name(name).removesuffix(":latest"))
    return _WORD.findall(_VERSION_MARK.sub(".", plain))


def _kin(asked: Spelling, listed: Iterable[Spelling]) -> list[Spelling]:
    """Those of the newest version that is not newer, with the most words in common."""
    if asked.version:
        older = [other for other in listed if other.version and other.version <= asked.version]
        newest = max((other.version for other in older), default=())
        kin = [other for other in older if other.version == newest]
    else:
        kin = [other for other in listed if other.traits & asked.traits]

    def likeness(other: Spelling) -> tuple[int, tuple[int, ...]]:
        return len(other.traits & asked.traits), other.version

    best = max(map(likeness, kin), default=None)
    return [other for other in kin if likeness(other) == best]
