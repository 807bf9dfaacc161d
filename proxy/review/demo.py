"""Playing the sample conversation through a mode, as a client would, against `echo`."""

import secrets
import time

import msgspec

from proxy.core.model import ECHO
from proxy.dialects.registry import CHAT
from proxy.exchange.pipeline import Exchange
from proxy.exchange.relay import Discard
from proxy.exchange.stages import Inbound
from proxy.modes.mode import Mode
from proxy.review import sample
from proxy.review.billing.every_prefix import visit_of
from proxy.review.billing.provider_cache import CacheRules, Conditions, ProviderCache
from proxy.review.billing.tariff import Tariff

BUDGET = 4000
TURNS_COUNTED = 20
USER = "ctxmode-demo"


class Showing(msgspec.Struct):
    id: str = ""
    """The record of the last turn."""
    last_prompt_tokens: int = 0
    received_tokens: int = 0
    sent_tokens: int = 0
    billed_tokens: int = 0
    has_answer: bool = False
    """The last prompt holds what the last question asks for."""


async def play(exchange: Exchange, mode: Mode, tenant: str) -> Showing:
    headers = {"x-context-mode": mode.id, "x-context-user": USER, "x-context-session": mode.id}
    if mode.rewrites:
        headers["x-context-budget"] = str(BUDGET)
    showing, cache, messages = Showing(), ProviderCache(), sample.messages()
    # Each showing stands alone, and reads nothing that another left in the provider's cache.
    fields = {"model": ECHO, "prompt_cache_key": secrets.token_hex(4)}
    # One turn more is played than is counted, as mid-conversation the provider's cache is warm.
    first = len(messages) - 2 * TURNS_COUNTED
    for turn_end in range(first, len(messages) + 1, 2):
        data = msgspec.json.encode({**fields, "messages": messages[:turn_end]})
        served = await exchange.handle(Inbound(CHAT, data, headers, tenant), Discard())
        attempt, parsed = served.attempt, served.parsed
        assert attempt is not None
        request, model = CHAT.parse(attempt.body.data), parsed.model
        prompt, now = CHAT.read(request, model), Conditions(CacheRules.of(model), time.time())
        billed, _ = Tariff(None).charge(cache.play(visit_of(request, prompt, model, 0), now))
        if turn_end == first:
            continue
        showing.id, showing.last_prompt_tokens = served.id, served.tokens_sent
        showing.received_tokens += parsed.conversation.tokens
        showing.sent_tokens += served.tokens_sent
        showing.billed_tokens += round(billed)
        showing.has_answer = any(sample.ANSWER in message.text for message in prompt.messages)
    return showing
