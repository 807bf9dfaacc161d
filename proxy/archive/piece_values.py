"""Working something out from archived bodies, once for each piece that they share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from proxy.archive import pieces
from proxy.stores.database import Connection

Names = tuple[str, list[bytes], list[bytes]]
"""A tenant, some of its plain pieces, and some of its blocks."""

_MOST_REMEMBERED = 200_000
_AT_ONCE = 200


class PieceValues[T]:
    """A value for each piece: `read` makes that of a plain piece, and `join` that of a block.

    A piece is named for its content, so its value holds for every tenant. One that was erased
    meanwhile is read as empty.
    """

    def __init__(self, read: Callable[[bytes], T], join: Callable[[Iterable[T]], T]) -> None:
        self._read, self._join = read, join
        self._values: dict[bytes, T] = {}

    def load(self, connection: Connection, wanted: Iterable[Names]) -> None:
        """Fetch these pieces together. Their values hold until the next call."""
        if len(self._values) > _MOST_REMEMBERED:
            self._values.clear()
        plain = defaultdict[str, list[bytes]](list)
        blocks = defaultdict[str, list[bytes]](list)
        for tenant, plain_names, block_names in wanted:
            plain[tenant] += plain_names
            blocks[tenant] += block_names
        for tenant, names in plain.items():
            new_blocks = self._new(connection, tenant, blocks[tenant])
            opened = {name: pieces.members(data) for name, data in new_blocks}
            members = [member for block in opened.values() for member in block]
            for name, data in self._new(connection, tenant, members + names):
                self._values[name] = self._read(data)
            self._values.update({name: self.of(block) for name, block in opened.items()})

    def of(self, names: Iterable[bytes]) -> T:
        """The joint value of some loaded pieces."""
        return self._join(map(self._values.__getitem__, names))

    def _new(
        self, connection: Connection, tenant: str, names: list[bytes]
    ) -> Iterator[tuple[bytes, bytes]]:
        new = [name for name in dict.fromkeys(names) if name not in self._values]
        for start in range(0, len(new), _AT_ONCE):
            batch = new[start : start + _AT_ONCE]
            found = pieces.present(connection, tenant, batch)
            yield from ((name, found.get(name, b"")) for name in batch)
