"""The stored questions behind a cache hit, as its record names them.

`notes["cache"]["questions"]` lists them, the one whose answer was served first. Only the asker's
own have their text there. Another user's are read from that user's record when they are shown, so
that erasing a user leaves none of their words behind.
"""

import msgspec

from proxy.archive.reader import ArchiveReader
from proxy.archive.record import Outcome, Record
from proxy.core.errors import NotFound


class QuestionBehind(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    """The record of the request that asked it."""
    question: str | None = None
    """None if the archive does not hold its text."""


def questions_behind(
    archive: ArchiveReader, record: Record, outcome: Outcome
) -> list[QuestionBehind]:
    """Those of a hit, with all the text that the archive has. Any other record has none."""
    note = outcome.notes.get("cache")
    if not note:
        return []
    # Older records name one entry.
    listed = note.get("questions") or [{"id": note["entry"], "question": note.get("question")}]
    return [
        QuestionBehind(each.id, each.question or _asked_in(archive, record.tenant, each.id))
        for each in msgspec.convert(listed, list[QuestionBehind])
    ]


def _asked_in(archive: ArchiveReader, tenant: str, record_id: str) -> str | None:
    try:
        record = archive.find(record_id)
        return archive.prompt(record).question if record.tenant == tenant else None
    except NotFound:
        return None
