"""Finding text in archived requests, which are stored as JSON and in pieces."""

import json
from collections.abc import Sequence

from proxy.archive import pieces
from proxy.core.memo import Memo
from proxy.stores.database import Connection


class TextSearch:
    """One search, ignoring the case of ASCII letters. Each shared piece is looked at once."""

    def __init__(self, connection: Connection, text: str) -> None:
        self._connection = connection
        self._text = text.lower()
        # A client may write 你 as itself or as \u4f60.
        self._spellings = {
            json.dumps(variant, ensure_ascii=escaped)[1:-1].encode(errors="replace").lower()
            for escaped in (False, True)
            for variant in (text, text.lower())
        }
        self._seen: Memo[tuple[str, bytes], bool] = Memo(1_000_000)

    def matches(self, tenant: str, recipes: Sequence[bytes | None], answer: str | None) -> bool:
        if answer and self._text in answer.lower():
            return True
        for recipe in filter(None, dict.fromkeys(recipes)):
            inline, plain, blocks = pieces.references(recipe)
            if self._holds(inline) or self._any(tenant, plain) or self._any(tenant, blocks, True):
                return True
        return False

    def _holds(self, data: bytes) -> bool:
        lowered = data.lower()
        return any(spelling in lowered for spelling in self._spellings)

    def _any(self, tenant: str, names: Sequence[bytes], are_blocks: bool = False) -> bool:
        known = self._seen.get_many([(tenant, name) for name in names])
        if True in known:
            return True
        new = [name for name, found in zip(names, known, strict=True) if found is None]
        for name, data in zip(new, pieces.fetch(self._connection, tenant, new), strict=True):
            found = self._any(tenant, pieces.members(data)) if are_blocks else self._holds(data)
            if self._seen.put((tenant, name), found):
                return True
        return False
