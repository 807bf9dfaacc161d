"""Finding text in archived requests, which are stored as JSON and in pieces."""

import json
from collections.abc import Sequence

from proxy.archive import pieces
from proxy.core.memo import Memo
from proxy.stores.database import Connection


class Needle:
    """Text to look for in JSON, ignoring the case of ASCII letters."""

    def __init__(self, text: str) -> None:
        # A client may write 你 as itself or as \u4f60.
        self._spellings = {
            json.dumps(variant, ensure_ascii=escaped)[1:-1].encode(errors="replace").lower()
            for escaped in (False, True)
            for variant in (text, text.lower())
        }

    def is_in(self, data: bytes) -> bool:
        return any(map(data.lower().__contains__, self._spellings))


class TextSearch:
    """One search of the archive. Each shared piece is looked at once."""

    def __init__(self, text: str) -> None:
        self._text = text.lower()
        self._needle = Needle(text)
        self._seen: Memo[tuple[str, bytes], bool] = Memo(1_000_000)

    def matches(
        self,
        connection: Connection,
        tenant: str,
        recipes: Sequence[bytes | None],
        answer: str | None,
    ) -> bool:
        if answer and self._text in answer.lower():
            return True
        for recipe in filter(None, dict.fromkeys(recipes)):
            inline, plain, blocks = pieces.references(recipe)
            if inline:
                if self._needle.is_in(inline):
                    return True
            elif self._any(connection, tenant, plain) or self._any(
                connection, tenant, blocks, True
            ):
                return True
        return False

    def _any(
        self, connection: Connection, tenant: str, names: Sequence[bytes], are_blocks: bool = False
    ) -> bool:
        known = self._seen.get_many([(tenant, name) for name in names])
        if True in known or None not in known:
            return True in known
        new = [name for name, found in zip(names, known, strict=True) if found is None]
        for name, data in zip(new, pieces.fetch(connection, tenant, new), strict=True):
            if are_blocks:
                found = self._any(connection, tenant, pieces.members(data))
            else:
                found = self._needle.is_in(data)
            if self._seen.put((tenant, name), found):
                return True
        return False
