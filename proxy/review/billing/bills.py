"""The bills of archived requests, from their figures alone.

A provider's cache holds what all requests left there, and not only those that a filter picks. So
every request of the period is played, and a filter only chooses among the bills.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from proxy.archive.prefixes import Footprint, read_footprint
from proxy.archive.reader import ArchiveReader, Figures, Filter
from proxy.archive.record import Record
from proxy.core.model import Model
from proxy.review.billing.account import Account, Bill
from proxy.review.billing.older_records import GuessedFootprints
from proxy.review.billing.provider_cache import LONGEST_LIFETIME, CacheRules, Conditions

ModelNamed = Callable[[str], Model]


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


def is_billed(state: str, tokens_sent: int) -> bool:
    """Whether a request was answered, or reached a model that set to work on it."""
    if tokens_sent:
        return state not in ("refused", "failed")
    return state in ("complete", "unsaved")


def bills(
    archive: ArchiveReader, wanted: Filter, model_named: ModelNamed
) -> Iterator[tuple[Figures, Bill | None]]:
    """The matching requests, and then the calls made for them. One that failed has no bill."""
    since, until, chosen = wanted.since, wanted.until, set[int]()
    is_period = dataclasses.replace(wanted, since=None, until=None) == Filter()
    if not is_period:
        since, until = math.inf, 0.0
        for figures in archive.figures(wanted):
            chosen.add(figures.request_seq)
            since, until = min(since, figures.created), max(until, figures.created + 1)
        if not chosen:
            return
    biller = Biller(model_named)
    for figures in archive.figures(_leading_up_to(since, until, wanted.tenant)):
        bill = biller.bill(figures)[1] if is_billed(figures.state, figures.sent) else None
        if is_period and figures.origin == "request" and figures.created >= (since or 0):
            chosen.add(figures.seq)
        if figures.request_seq in chosen:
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
    lately = Filter(tenant=record.tenant, model=record.model, since=now - 3600, until=now + 1)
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
