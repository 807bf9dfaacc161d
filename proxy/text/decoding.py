"""Text from the bytes of a user's file."""

import chardet

from proxy.core.errors import BadRequest

# Among all encodings, a few short lines are too easily taken for a rare one.
_LIKELY = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gb18030", "big5", "cp1252")


def decode(data: bytes, name: str) -> str:
    """`name` is what an error calls the file."""
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_LIKELY, no_match_encoding=None
    )
    if found["encoding"] is None:
        raise BadRequest(f"{name} is not plain text. Save it as text or CSV, in UTF-8.")
    try:
        return data.decode(found["encoding"])
    except UnicodeDecodeError as error:
        raise BadRequest(f"{name} is damaged at byte {error.start}. Save it again.") from None
