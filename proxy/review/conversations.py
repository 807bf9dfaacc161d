"""A conversation turn by turn: what each sent and cost, and where it was cut or missed the cache.

It goes by records' figures, so it still works once their text has expired.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader, Figures, Listed
from proxy.archive.record import State
from proxy.core.errors import NotFound
from proxy.review.billing.account import Bill
from proxy.review.billing.bills import Biller, ModelNamed, is_billed

_OPENING = 3


class Turn(msgspec.Struct, kw_only=True, gc=False):
    """One request of a conversation."""

    id: str
    number: int
    continues: int | None
    """The number of the turn that it goes on from. After an edit, that is not the one before."""
    created: float
    state: State
    mode: str
    model: str
    question: str | None
    warnings: Sequence[str]
    tokens_received: int
    tokens_sent: int
    input_tokens: int | None = None
    cached_tokens: int | None = None
    """These two are by the provider's count, and the two before by the proxy's."""
    cut_tokens: int = 0
    """How much more of the history it left out than the turn that it continues."""
    is_cache_miss: bool = False
    """The provider read from its cache under half of what that turn had left there."""
    billed_tokens: int = 0
    cost: float | None = None
    """With the calls that were made for it. None if nothing with a known price was sent."""
    is_estimate: bool = False
    """The provider reported no usage."""


class Summary(msgspec.Struct, kw_only=True):
    id: str
    """That of its first request."""
    question: str | None
    """The longest of its first few, as the very first may be only a greeting."""
    user: str
    session: str
    task: str
    started: float
    latest: float
    turns: int
    failed: int
    """Refused or failed. As in `stats`, their tokens are not counted."""
    tokens_received: int
    tokens_sent: int
    cuts: int
    cache_misses: int
    warnings: int
    billed_tokens: int
    cost: float | None
    is_estimate: bool


class Told(NamedTuple):
    summary: Summary
    turns: list[Turn]


class _Sent(NamedTuple):
    """What the next turn is measured against."""

    received: int = 1
    left_out: int = 0
    counting: int | None = None
    """Counts can be compared only where this agrees."""
    cacheable: float = 0
    """In the provider's tokens, and without what was added beside the question."""


def conversation_of(archive: ArchiveReader, name: str, model_named: ModelNamed) -> Told:
    """The one that holds this request, or the request that this record was made for."""
    record = archive.find(name)
    while record.origin != "request" and record.parent:
        record = archive.find(record.parent)
    wanted = Filter(conversation=record.id)
    if not (requests := list(archive.select(wanted, newest_first=False))):
        raise NotFound(f"{record.id} is no request of a client's, and so is in no conversation.")
    links = archive.links([listed.seq for listed in requests])
    previous = {seq: link.previous or 0 for seq, link in links.items()}
    numbers = {listed.seq: number for number, listed in enumerate(requests, 1)}
    turns = {
        listed.seq: _turn(listed, numbers[listed.seq], numbers.get(previous.get(listed.seq, 0)))
        for listed in requests
    }
    biller, sent = Biller(model_named), defaultdict[int, _Sent](_Sent)
    for figures in archive.figures(wanted):
        if not (turn := turns.get(figures.request_seq)):
            continue  # it has only just come
        before = sent[figures.seq] = sent[previous.get(figures.seq, 0)]
        if is_billed(figures.state, figures.sent):
            footprint, bill = biller.bill(figures)
            _charge(turn, bill)
            if figures.origin == "request":
                sent[figures.seq] = _measure(turn, figures, footprint.counting, bill, before)
    in_order = list(turns.values())
    return Told(_summary(requests[0], in_order), in_order)


def _turn(listed: Listed, number: int, continues: int | None) -> Turn:
    record = listed.record
    return Turn(
        id=record.id,
        number=number,
        continues=continues,
        created=record.created,
        state=record.state,
        mode=record.mode,
        model=record.model,
        question=listed.question,
        warnings=listed.warnings,
        tokens_received=record.tokens_received,
        tokens_sent=record.tokens_sent,
    )


def _charge(turn: Turn, bill: Bill) -> None:
    billed, cost = bill.tariff.charge(bill.usage) if bill.usage else (0, 0)
    turn.billed_tokens += round(billed)
    turn.is_estimate |= bool(bill.usage) and not bill.is_reported
    if bill.tariff.priced:
        turn.cost = (turn.cost or 0) + cost


def _measure(turn: Turn, figures: Figures, counting: int, bill: Bill, before: _Sent) -> _Sent:
    if not (usage := bill.usage):
        return before
    left_out = max(figures.left_out, 0)
    growth = 1 if before.counting == counting else figures.received / before.received
    turn.cut_tokens = max(round(left_out - before.left_out * growth), 0)
    turn.input_tokens, turn.cached_tokens = usage.input, usage.cache_read
    rules = bill.conditions.rules
    if usage.cache_read is not None and rules.is_on and before.cacheable >= rules.minimum:
        turn.is_cache_miss = usage.cache_read < before.cacheable / 2
    cacheable = usage.input * (1 - figures.moving / figures.sent)
    return _Sent(figures.received or 1, left_out, counting, cacheable)


def _summary(first: Listed, turns: Sequence[Turn]) -> Summary:
    questions = [turn.question for turn in turns if turn.question is not None]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    unfailed = [turn for turn in turns if turn.state not in ("failed", "refused")]
    return Summary(
        id=first.record.id,
        question=max(questions[:_OPENING], key=len, default=None),
        user=first.record.user,
        session=first.record.session,
        task=first.record.task,
        started=first.record.created,
        latest=turns[-1].created,
        turns=len(turns),
        failed=len(turns) - len(unfailed),
        tokens_received=sum(turn.tokens_received for turn in unfailed),
        tokens_sent=sum(turn.tokens_sent for turn in unfailed),
        cuts=sum(turn.cut_tokens > 0 for turn in turns),
        cache_misses=sum(turn.is_cache_miss for turn in turns),
        warnings=sum(len(turn.warnings) for turn in turns),
        billed_tokens=sum(turn.billed_tokens for turn in turns),
        cost=sum(costs) if costs else None,
        is_estimate=any(turn.is_estimate for turn in turns),
    )
