"""The line that ends a run."""

from collections.abc import Iterator

from proxy.app.storage import Storage
from proxy.app.upstreams import load_models
from proxy.archive.filter import Filter
from proxy.cli.reviewing import counted, dollars, share
from proxy.core.errors import StoreUnavailable
from proxy.review.billing.tally import Tally
from proxy.review.stats import gather_stats
from proxy.server.private import PrivateProxy


def summary_of(proxy: PrivateProxy) -> str:
    if not proxy.record_ids:
        return "ctxmode: no prompt came through the proxy."
    wanted = Filter(tenant=proxy.tenant, since=proxy.started)
    try:
        with Storage(proxy.settings) as storage:
            # Other runs may share the tenant and the time.
            models = load_models(proxy.settings)
            total = gather_stats(storage.archive, wanted, models.named, ids=proxy.record_ids).total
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
    if total.is_priced:
        outcome = "saved" if total.saved >= 0 else "lost"
        yield f"cost about {dollars(total.cost)}, {outcome} about {dollars(abs(total.saved))}"
