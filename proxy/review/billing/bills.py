"""The bills of archived requests, from their figures alone.

A provider's cache holds what all requests left there, and not only those that a filter picks. So
every request of the period is played, and a filter only chooses among the bills.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

from proxy.archive.filter import Filter
from proxy.archive.prefixes import Footprint, read_footprint
from proxy.archive.reader import ArchiveReader, Figures
from proxy.archive.record import Record
from proxy.core.model import Model
from proxy.review.billing.account import Account, Bill
from proxy.review.billing.older_records import GuessedFootprints
from proxy.review.billing.provider_cache import LONGEST_LIFETIME, CacheRules, Conditions

ModelNamed = Callable[[str], Model]
_HOUR = 3600


class Billed(NamedTuple):
    """A request that was not refused, and did not fail."""

    figures: Figures
    footprint: Footprint
    bill: Bill


class Biller:
    """Makes the bill of each record that it is given, oldest first."""

    def __init__(self, model_named: ModelNamed) -> None:
        self._model_named = model_named
        self._accounts: dict[tuple[str, str, str], tuple[Account, GuessedFootprints]] = {}

    def bill(self, figures: Figures) -> tuple[Footprint, Bill]:
        name = (figures.tenant, figures.upstream, figures.model)
        if name not in self._accounts:
            model = self._model_named(figures.model)
            self._accounts[name] = Account(model), GuessedFootprints(CacheRules.of(model))
        account, guesses = self._accounts[name]
        footprint = read_footprint(figures.footprint) if figures.footprint else guesses.of(figures)
        enter = account.enter if figures.origin == "request" else account.side_call
        return footprint, enter(figures, footprint)

    def bill_if_due(self, figures: Figures) -> Bill | None:
        return self.bill(figures)[1] if is_billed(figures.state, figures.sent) else None


def is_billed(state: str, tokens_sent: int) -> bool:
    """Whether a request was answered, or reached a model that set to work on it."""
    if tokens_sent:
        return state not in ("refused", "failed")
    return state in ("complete", "unsaved")


def bills(
    archive: ArchiveReader, wanted: Filter, model_named: ModelNamed
) -> Iterator[tuple[Figures, Bill | None]]:
    """The matching requests, and then the calls made for them. One that failed has no bill."""
    if dataclasses.replace(wanted, since=None, until=None) == Filter():
        return _bills_of_period(archive, wanted, Biller(model_named))
    return _bills_of_some(archive, wanted, Biller(model_named))


def _bills_of_period(
    archive: ArchiveReader, period: Filter, biller: Biller
) -> Iterator[tuple[Figures, Bill | None]]:
    earlier = set[int]()
    for figures in archive.figures(_leading_up_to(period.since, period.until)):
        bill = biller.bill_if_due(figures)
        if figures.origin == "request" and figures.created < (period.since or 0):
            earlier.add(figures.seq)
        if figures.request_seq not in earlier:
            yield figures, bill


def _bills_of_some(
    archive: ArchiveReader, wanted: Filter, biller: Biller
) -> Iterator[tuple[Figures, Bill | None]]:
    """Besides the matching records, it plays those that came shortly before one, for its model."""
    chosen, hours = set[int](), set[tuple[str, int]]()
    for figures in archive.figures(wanted):
        chosen.add(figures.request_seq)
        hours.add((figures.model, int(figures.created // _HOUR)))
    if not chosen:
        return
    since, until = min(hour for _, hour in hours), max(hour for _, hour in hours) + 1
    earlier = range(LONGEST_LIFETIME // _HOUR + 1)
    hours = {(model, hour - before) for model, hour in hours for before in earlier}
    for figures in archive.figures(_leading_up_to(since * _HOUR, until * _HOUR, wanted.tenant)):
        is_chosen = figures.request_seq in chosen
        if is_chosen or (figures.model, int(figures.created // _HOUR)) in hours:
            bill = biller.bill_if_due(figures)
            if is_chosen:
                yield figures, bill


def billed_between(
    archive: ArchiveReader, since: float, until: float, model_named: ModelNamed
) -> Iterator[Billed]:
    """The requests between two moments, after the earlier ones whose prefixes they could read."""
    biller = Biller(model_named)
    for figures in archive.figures(_leading_up_to(since, until + 1)):
        if figures.origin == "request" and is_billed(figures.state, figures.sent):
            yield Billed(figures, *biller.bill(figures))


def conditions_of(archive: ArchiveReader, record: Record, model_named: ModelNamed) -> Conditions:
    """What held for a record, as far as the provider's reports of the last hour tell."""
    biller, now = Biller(model_named), record.created
    found = Conditions(CacheRules.of(model_named(record.model)), now)
    lately = Filter(tenant=record.tenant, model=record.model, since=now - _HOUR, until=now + 1)
    for figures in archive.figures(lately):
        is_alike = figures.origin == "request" and figures.upstream == record.upstream
        if is_alike and is_billed(figures.state, figures.sent):
            conditions = biller.bill(figures)[1].conditions
            if figures.request_id == record.id:
                return conditions
            found = Conditions(conditions.rules, now, conditions.scale)
    return found


def _leading_up_to(since: float | None, until: float | None, tenant: str | None = None) -> Filter:
    return Filter(tenant=tenant, since=since and since - LONGEST_LIFETIME, until=until)
