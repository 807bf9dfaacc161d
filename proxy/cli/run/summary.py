"""The line that ends a run."""

from collections.abc import Iterator, Set

from proxy.app.storage import Storage
from proxy.app.upstreams import load_models
from proxy.archive.reader import ArchiveReader, Figures, Filter
from proxy.cli.reviewing import counted, dollars, share
from proxy.core.errors import StoreUnavailable
from proxy.review.stats import Tally, gather_stats
from proxy.server.private import PrivateProxy
from proxy.stores.database import Database


class _ChosenRecords(ArchiveReader):
    """The figures of some requests only, since other runs may share the tenant and the time."""

    def __init__(self, database: Database, ids: Set[str]) -> None:
        super().__init__(database)
        self._ids = ids

    def figures(self, wanted: Filter) -> Iterator[Figures]:
        chosen = {listed.seq for listed in self.select(wanted) if listed.record.id in self._ids}
        return (each for each in super().figures(wanted) if each.request_seq in chosen)


def summary_of(proxy: PrivateProxy) -> str:
    if not proxy.record_ids:
        return "ctxmode: no prompt came through the proxy."
    wanted = Filter(tenant=proxy.tenant, since=proxy.started)
    try:
        with Storage(proxy.settings) as storage:
            records = _ChosenRecords(storage.database, proxy.record_ids)
            total = gather_stats(records, wanted, load_models(proxy.settings).named).total
    except StoreUnavailable as error:
        return f"ctxmode: the figures of this run cannot be read. {error}"
    requests = f"{counted(total.requests, 'request')} in mode {proxy.settings.mode}"
    if total.failed:
        requests += f" ({total.failed:,} failed; see `ctxmode log`)"
    return f"ctxmode: {'; '.join([requests, *_savings(total)])}."


def _savings(total: Tally) -> Iterator[str]:
    sent, received = total.sent_tokens, total.received_tokens
    if received:
        yield f"sent {sent:,} of {received:,} tokens ({share(sent, received)})"
    if total.unpriced < total.requests - total.failed:
        outcome = "saved" if total.saved >= 0 else "lost"
        yield f"cost about {dollars(total.cost)}, {outcome} about {dollars(abs(total.saved))}"
