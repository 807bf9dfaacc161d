"""The file in which a rewrite keeps its finished segments."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from proxy.core.body import digest
from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import Rules


class _Done(msgspec.Struct, frozen=True):
    task: str
    orders: str
    input: str
    output: str


class Journal:
    """The finished segments of one rewrite, a line each, so that none is paid for twice."""

    def __init__(self, file: Path, task: str, rules: Rules, text: str) -> None:
        """Take up the segments that `text` still starts with, if the same was asked of them."""
        self._file, self._task = file, task
        self._orders = digest(msgspec.json.encode((rules.task, rules.format))).hex()
        self.outputs: list[str] = []
        self.position = self._size = 0
        for size, done in self._read():
            if done.task != task:
                raise BadRequest(f"{file} is a rewrite for the task {done.task!r}. Move it first.")
            if done.orders != self._orders or not text.startswith(done.input, self.position):
                break
            self._count(size, done)

    def add(self, text: str, output: str) -> None:
        line = msgspec.json.encode(done := _Done(self._task, self._orders, text, output)) + b"\n"
        with self._file.open("ab") as file:
            file.truncate(self._size)
            file.write(line)
        self._count(len(line), done)

    def _count(self, size: int, done: _Done) -> None:
        self.outputs.append(done.output)
        self.position += len(done.input)
        self._size += size

    def _read(self) -> Iterator[tuple[int, _Done]]:
        # Opened for writing too, so that a folder that forbids it fails before any model call.
        with self._file.open("a+b") as file:
            file.seek(0)
            # What follows the last line end was torn by the interruption.
            lines = file.read().split(b"\n")[:-1]
        try:
            for line in lines:
                yield len(line) + 1, msgspec.json.decode(line, type=_Done)
        except msgspec.DecodeError:
            raise BadRequest(f"{self._file} is not a rewrite's progress. Move it first.") from None
