"""The requests that a comparison plans again, with the earlier ones that warmed their cache."""

from typing import NamedTuple

from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader
from proxy.archive.record import Record
from proxy.review.billing.account import Bill
from proxy.review.billing.bills import ModelNamed, billed_between, is_billed


class Played(NamedTuple):
    id: str
    bill: Bill
    is_counted: bool
    """Otherwise it is played only for what it leaves in the provider's cache."""


class Traffic(NamedTuple):
    """Both lists are oldest first."""

    records: list[Record]
    played: list[Played]
    failed: int
    """How many matching requests were passed over, as they cost nothing."""


def traffic_of(
    archive: ArchiveReader, wanted: Filter, limit: int, model_named: ModelNamed
) -> Traffic:
    """The newest `limit` matching requests that were billed and have their text. 0 takes all."""
    records, failed = list[Record](), 0
    for listed in archive.select(wanted.only_requests()):
        if not is_billed(listed.record.state, listed.record.tokens_sent):
            failed += 1
        elif listed.question is not None:
            records.append(listed.record)
            if len(records) == limit:
                break
    records.reverse()
    return Traffic(records, _played(archive, records, model_named) if records else [], failed)


def _played(archive: ArchiveReader, records: list[Record], model_named: ModelNamed) -> list[Played]:
    """Each record, and the latest requests before it that share its opening and its history."""
    counted, times = {record.id for record in records}, [record.created for record in records]
    latest: dict[tuple[str, str, int], tuple[int, Played]] = {}
    chosen: dict[int, Played] = {}
    for figures, footprint, bill in billed_between(archive, min(times), max(times), model_named):
        # All share the empty prefix, which stands in for one that ends inside a message.
        keys = [(figures.tenant, figures.model, key) for key in (0, *footprint.received.keys)]
        played = Played(figures.request_id, bill, figures.request_id in counted)
        if played.is_counted:
            earlier = [latest[key] for key in keys if key in latest]
            chosen.update([*earlier[:2], *earlier[-1:], (figures.seq, played)])
        latest.update(dict.fromkeys(keys, (figures.seq, played)))
    return [chosen[seq] for seq in sorted(chosen)]
