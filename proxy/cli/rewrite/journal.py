"""The file in which a rewrite keeps what it has paid for."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from proxy.core.body import digest
from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import Rules

_SHORTEST_UNIQUE = 200


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line: a segment with its best output, or the fact that the output file was written."""

    task: str
    orders: str
    input: str
    output: str
    start: int | None = None
    """Where the input stood in its text. None means after the entry before it."""
    record: str = ""
    written: str = ""
    """The digest of the output file."""


class Journal:
    """The outputs of one rewrite, a line each, so that none is paid for twice."""

    def __init__(self, target: Path, task: str, rules: Rules) -> None:
        self.file = target.with_name(f"{target.name}.progress")
        self._task = task
        self._orders = digest(msgspec.json.encode((rules.task, rules.format))).hex()
        data = self.file.read_bytes() if self.file.exists() else b""
        # What follows the last line end was torn by an interruption.
        lines = data.rpartition(b"\n")[0]
        try:
            self._entries = msgspec.json.Decoder(Entry).decode_lines(lines)
        except msgspec.DecodeError:
            raise BadRequest(f"{self.file} is not a rewrite's progress. Move it first.") from None
        if other := next((each.task for each in self._entries if each.task != task), None):
            raise BadRequest(f"{self.file} is a rewrite for the task {other!r}. Move it first.")

    def found_in(self, text: str) -> Iterator[tuple[int, Entry]]:
        """Each entry that was asked the same and whose input the text still has, with its place."""
        position = drift = 0
        for start, entry in self._newest():
            at = start + drift if text.startswith(entry.input, start + drift) else -1
            # After an edit the rest has moved. A short input could be found anywhere, by chance.
            if at < position and len(entry.input) >= _SHORTEST_UNIQUE:
                at = text.find(entry.input, position)
            if at >= position:
                yield at, entry
                position, drift = at + len(entry.input), at - start

    def wrote(self, data: bytes) -> bool:
        """Whether an output file is this rewrite's own, and nobody has changed it."""
        return digest(data).hex() in (entry.written for entry in self._entries)

    def start_with(self, found: Iterable[tuple[int, Entry]]) -> None:
        """Write the file afresh, with these entries in their present places."""
        entries = [replace(entry, start=start) for start, entry in found]
        entries += [entry for entry in self._entries if entry.written]
        self.file.parent.mkdir(parents=True, exist_ok=True)
        fresh = self.file.with_name(f".{self.file.name}")
        fresh.write_bytes(msgspec.json.Encoder().encode_lines(entries))
        fresh.replace(self.file)

    def add(self, start: int, text: str, output: str, record: str) -> None:
        self._append(Entry(self._task, self._orders, text, output, start, record))

    def note_written(self, data: bytes) -> None:
        self._append(Entry(self._task, "", "", "", written=digest(data).hex()))

    def _append(self, entry: Entry) -> None:
        with self.file.open("ab") as file:
            file.write(msgspec.json.encode(entry) + b"\n")

    def _newest(self) -> list[tuple[int, Entry]]:
        """The last entry for each place, in the order of the text."""
        newest, position = {}, 0
        for entry in self._entries:
            start = position if entry.start is None else entry.start
            position = start + len(entry.input)
            if entry.orders == self._orders:
                newest[start] = entry
        return sorted(newest.items())
