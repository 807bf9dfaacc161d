"""A task's global and anchor layers, and the JSON in which people edit them."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
from msgspec.structs import replace

from proxy.core.errors import BadRequest

LONGEST_PHRASE = 200
Phrase = Annotated[str, msgspec.Meta(pattern=r"\S", max_length=LONGEST_PHRASE)]


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    source: Phrase
    target: Annotated[str, msgspec.Meta(max_length=LONGEST_PHRASE)] = ""
    """Empty when no rendering has been settled."""
    avoid: tuple[Phrase, ...] = ()
    note: str = ""
    approved: bool = True
    """False for one that was extracted from samples or from outputs."""

    def __str__(self) -> str:
        line = f"{self.source} → {self.target}" if self.target else self.source
        avoided = f"not {', '.join(self.avoid)}" if self.avoid else ""
        remarks = filter(None, [avoided, self.note])
        return " ".join(f"{line} ({'; '.join(remarks)})".removesuffix(" ()").split())


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    task: str = ""
    format: str = ""
    banned: Annotated[tuple[Phrase, ...], msgspec.Meta(max_length=5_000)] = ()


class Style(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    digest: str = ""
    samples: tuple[str, ...] = ()
    structure: tuple[str, ...] = ()
    glossary: Annotated[tuple[Term, ...], msgspec.Meta(max_length=20_000)] = ()


class Anchor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rules: Rules = msgspec.field(default=Rules(), name="global")
    style: Style = msgspec.field(default=Style(), name="anchor")

    @classmethod
    def from_json(cls, data: bytes | str) -> Anchor:
        try:
            return msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadRequest(f"Not a valid anchor: {error}.") from None

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode() + "\n"

    def lines(self) -> Iterator[str]:
        """One value a line, under its full name, so that a line of a diff makes sense alone."""
        for layer, fields in msgspec.to_builtins(self).items():
            for name, value in fields.items():
                for entry in filter(None, [value] if isinstance(value, str) else value):
                    yield f"{layer}.{name}: {msgspec.json.encode(entry).decode()}"

    def with_glossary(self, terms: Iterable[Term]) -> Anchor:
        return replace(self, style=replace(self.style, glossary=tuple(terms)))


class Version(msgspec.Struct, frozen=True):
    """Version 0 is the empty anchor that every task starts with."""

    version: int = 0
    created: float = 0
    note: str = ""
    layers: Anchor = Anchor()
