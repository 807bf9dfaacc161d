"""A model that the table lacks is described by its family, as far as that is safe."""

import pytest

from proxy.models.corrections import Corrections
from proxy.models.discovery import Listing
from proxy.models.table import ASSUMED_WINDOW
from tests.support.messages import prose, small_talk, user
from tests.support.planning import MODELS

LONG = [*small_talk(700), user("And now?")]


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("anthropic/claude-opus-4.5", "claude-opus-4-5"),
        ("claude-4.5-opus", "claude-opus-4-5"),
        ("sa.anthropic.claude-opus-4-5-20991231-v3:0", "claude-opus-4-5"),
        ("publishers/anthropic/models/claude-opus-4-5@20991231", "claude-opus-4-5"),
        ("gpt-4o-2099-01-31", "gpt-4o"),
        ("gpt-5-2099-01-31", "gpt-5"),
    ],
)
def test_another_spelling_gets_all_but_certainty(name, listed):
    model, same = MODELS.named(name), MODELS.named(listed)
    assert model.guessed and model.max_output is None
    for fact in ("window", "max_input", "tokenizer", "prices", "breakpoint", "max_image_tokens"):
        assert getattr(model, fact) == getattr(same, fact)


@pytest.mark.parametrize(
    "name",
    [
        *("claude-opus-9-1", "claude-sonata-9", "x-ai/grok-9-fast", "gemini-9.5-pro", "gpt-9-mini"),
        *("grok-4:free", "llama3.1:8b-instruct-q4_K_M", "qwen3-coder:30b", "gpt-oss:20b"),
        *("ft:gpt-4.1-2099-01-31:acme::x1", "prod-gpt-4o-eu", "Kimi-K2-Instruct-GGUF"),
    ],
)
def test_a_relative_gets_a_window_but_no_price(name):
    model = MODELS.named(name)
    assert model.guessed and model.window >= 128_000 and model.prices is None


def test_a_newer_model_counts_and_caches_like_its_family():
    model, known = MODELS.named("claude-opus-9-1"), MODELS.named("claude-opus-4-5")
    assert (model.tokenizer, model.breakpoint) == (known.tokenizer, "cache_control")
    assert model.binds_thinking


@pytest.mark.parametrize(
    "name", ["house-7", "gpt-j-6b", "claudette-4", "command-centre", "my-model", "", "ft:"]
)
def test_a_name_with_no_family_stays_unknown(name):
    model = MODELS.named(name)
    assert (model.window, model.prices, model.breakpoint) == (ASSUMED_WINDOW, None, None)


def test_a_window_in_the_name_wins_over_the_familys():
    assert MODELS.named("claude-sonnet-4-5[1m]").window == 1_000_000
    model = MODELS.named("gpt-4-16k-0613")
    assert (model.window, model.tokenizer.name) == (16_384, "cl100k_base")


def test_a_familys_window_refuses_nothing(proxy):
    assert MODELS.named("llama2:latest").window < 5000
    assert proxy.chat([user(prose(6000))], {"model": "llama2:latest"}, mode="normal").status == 200


def test_a_long_output_limit_shows_a_large_window(proxy):
    def sent(limit):
        return proxy.chat(LONG, {"model": "house-long", "max_tokens": limit}, mode="normal").sent

    assert sent(128_000) == LONG != sent(1000)


@pytest.mark.parametrize("field", ["context_length", "context_window", "max_context_length"])
def test_a_listing_overrides_the_family(proxy, upstream, field):
    name = f"{field}/claude-opus-4.5"
    upstream.pages = {"/v1/models": {"data": [{"id": name, field: 3000}]}}
    reply = proxy.chat(LONG, {"model": name}, mode="normal")
    assert int(reply.headers["x-context-tokens-sent"]) < 3000


def test_a_server_of_ones_own_has_no_price():
    def prices(listing):
        return Corrections().under(listing).applied_to(MODELS.named("gpt-4o")).prices

    assert prices(Listing(8000, self_hosted=False)) and not prices(Listing(8000, self_hosted=True))
