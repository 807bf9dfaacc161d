"""Looking conversations up. Each is named by the id of any of its requests."""

import time
from dataclasses import replace

from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader, Listed

_AT_ONCE = 500


def newest_turns(
    archive: ArchiveReader, wanted: Filter, limit: int, after: int | None, patience: float
) -> tuple[list[Listed], int | None]:
    """The newest matching request of each conversation that has one, paged as `archive.page` is."""
    wanted, deadline = wanted.only_requests(), time.monotonic() + patience
    found, seen, onward = list[Listed](), set[int](), after
    while True:
        page, onward = archive.page(wanted, _AT_ONCE, onward, patience)
        links = archive.links([listed.seq for listed in page])
        for listed in page:
            # One that came a moment ago has no link yet.
            if not (link := links.get(listed.seq)) or link.conversation in seen:
                continue
            if len(found) == limit:
                return found, listed.seq + 1
            seen.add(link.conversation)
            if after is None or not _has_newer_match(archive, wanted, listed):
                found.append(listed)
        if onward is None or time.monotonic() > deadline:
            return found, onward


def _has_newer_match(archive: ArchiveReader, wanted: Filter, listed: Listed) -> bool:
    """Then an earlier page has listed its conversation."""
    own = replace(wanted, conversation=listed.record.id)
    return any(archive.select(own, newest_first=False, after=listed.seq))
