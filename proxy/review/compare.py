"""Planning archived traffic again under several modes, offline."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from proxy.archive.reader import ArchiveReader
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest, NotFound
from proxy.core.threads import offload
from proxy.core.transcript import full_text
from proxy.dialects.registry import DIALECTS
from proxy.exchange.stages import Attempt, warnings_of
from proxy.modes.catalog import Catalog
from proxy.review.billing.every_prefix import visit_of
from proxy.review.billing.provider_cache import ProviderCache
from proxy.review.case import Case, answer_text
from proxy.review.names import mentions, names_in
from proxy.review.recount import Recounter
from proxy.review.replay import Changes, Replayer
from proxy.review.traffic import Played


class ModeResult(msgspec.Struct):
    """What one mode would have made of the traffic."""

    requests: int = 0
    received_tokens: int = 0
    sent_tokens: int = 0
    billed_tokens: float = 0
    """Input tokens, weighted by what the provider's cache would have charged for them."""
    cost: float | None = None
    """Of the input, in US dollars. None when no model had a price."""
    names: int = 0
    """Names and figures that the real answers took from their requests."""
    names_kept: int = 0
    refused: int = 0
    """These count at their full size and keep no names, so that refusing never looks good."""
    warned: int = 0
    warning: str = ""
    """The first one, such as that a summary was missing."""


class Comparison:
    """The results of several modes on the same records."""

    def __init__(
        self, replayer: Replayer, catalog: Catalog, modes: Sequence[str], budget: int | None
    ) -> None:
        self._replayer = replayer
        self.changes: dict[str, Changes] = {}
        for name in filter(str.strip, modes):
            selection = catalog.select(name)
            if selection.cache or selection.observe:
                raise BadRequest(f"{name.strip()!r} plans no prompt, so it cannot be compared.")
            # A mode that never rewrites is the yardstick, and a budget would only make it refuse.
            cap = budget if selection.mode.rewrites else None
            self.changes[selection.label] = Changes(mode=selection.label, budget=cap)
        if not self.changes:
            raise BadRequest("Name the modes to compare, as in: full,window,budget.")
        self._answers_cost = 0.0
        self._results = {mode: ModeResult() for mode in self.changes}
        self._caches = defaultdict[tuple[str, ...], ProviderCache](ProviderCache)
        self._recounter = Recounter(replayer.models)
        self._ran_in = set[str]()

    @property
    def results(self) -> dict[str, ModeResult]:
        return {
            mode: replace(result, billed_tokens=round(result.billed_tokens))
            for mode, result in self._results.items()
        }

    def notes(self, failed: int) -> list[str]:
        """`failed` is the number of requests that were passed over."""
        notes = [
            "All figures are estimates, of input only. Billed and cost allow for provider caching,"
            " but not for side calls such as summaries.",
            "Names kept: of the names and figures that the real answers took from their requests, "
            "those still in the prompt.",
        ]
        if ran_in := "; ".join(sorted(self._ran_in)):
            notes[-1] += (
                f" It favours what this traffic ran in ({ran_in}), whose answers could use only"
                " what was sent."
            )
        if failed:
            notes.append(f"Refused or failed, and so left out: {failed:,}.")
        for mode, result in self._results.items():
            if result.refused:
                notes.append(
                    f"{mode} would refuse {result.refused:,} of these; they count at full size."
                )
            if result.warned:
                notes.append(f"{mode} warned on {result.warned:,} of these: {result.warning}")
        return notes

    def price_of_sending(self) -> tuple[int, int, float | None]:
        """Requests, input tokens and dollars, if each answer is as long as the archived one."""
        results = self._results.values()
        costs = [result.cost for result in results if result.cost is not None]
        return (
            sum(result.requests for result in results),
            sum(result.sent_tokens for result in results),
            sum(costs) + self._answers_cost if costs else None,
        )

    async def add_from(self, archive: ArchiveReader, played: Played) -> None:
        """Requests must come oldest first, as the provider's cache met them."""

        def read() -> tuple[Case, list[str]]:
            case = Case.load(archive, archive.find(played.id), self._replayer.models)
            case = self._recounter.recounted(case)
            return case, _copied_names(case) if played.is_counted else []

        try:
            case, names = await asyncio.to_thread(read)
        except NotFound:
            return  # Its text was never kept, or has just been erased.
        if played.is_counted and case.record.tokens_sent not in (0, case.record.tokens_received):
            self._ran_in.add(case.record.mode)
        for mode, changes in self.changes.items():
            attempt: Attempt | None
            try:
                attempt = await self._replayer.preview(case.record, case.prompt, changes)
            except BadRequest:
                attempt = None
            size = len(case.prompt.received.data)
            await offload(size // 10, partial(self._enter, mode, played, case, names, attempt))

    def _enter(
        self, mode: str, played: Played, case: Case, names: Sequence[str], attempt: Attempt | None
    ) -> None:
        record, model, result = case.record, case.model, self._results[mode]
        assert model is not None
        dialect = DIALECTS[record.dialect]
        received = (attempt.parsed.conversation if attempt else case.received).tokens
        if attempt and not attempt.is_rewritten:
            request, prompt = attempt.parsed.request, attempt.parsed.conversation
        else:
            request = dialect.parse((attempt.body if attempt else case.prompt.received).data)
            prompt = dialect.read(request, model)
        visit = visit_of(request, prompt, model, record.output_tokens or 0)
        cache = self._caches[mode, record.tenant, record.upstream, record.model]
        now = played.bill.conditions
        # The rate is for the record's own count.
        rate = now.scale.rate * record.tokens_received / received
        usage = cache.play(visit, replace(now, scale=replace(now.scale, rate=rate)))
        if not played.is_counted:
            return

        if attempt is None:
            result.refused += 1
        else:
            warnings = warnings_of(attempt.parsed, attempt)
            result.warned += bool(warnings)
            result.warning = result.warning or "; ".join(warnings)
            text = _text_of(prompt) if names else ""
            result.names_kept += sum(mentions(text, name) for name in names)
        tariff = played.bill.tariff
        billed, cost = tariff.charge(replace(usage, output=0))
        result.requests += 1
        result.received_tokens += received
        result.sent_tokens += prompt.tokens
        result.billed_tokens += billed
        result.names += len(names)
        if tariff.priced:
            result.cost = (result.cost or 0) + cost
            self._answers_cost += tariff.charge(usage)[1] - cost


def _copied_names(case: Case) -> list[str]:
    """A name that the request never held came from the model, and no mode could lose it."""
    received = case.received
    if case.outcome.error or not (names := names_in(answer_text(case.record, case.outcome))):
        return []
    text = "\n".join([_text_of(received), *(m.text for m in case.prompt.materials)])
    return [name for name in names if mentions(text, name)]


def _text_of(conversation: Conversation) -> str:
    # In a call's arguments, a line break is spelled with a letter that would join the next word.
    return "\n".join(map(full_text, conversation.messages)).replace("\\n", "\n")
