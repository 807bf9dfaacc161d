"""The bill model, and the savings that `stats` works out from it."""

import json

import pytest

from proxy.app.storage import Storage
from proxy.archive.reader import Filter
from proxy.core.conversation import Conversation, Message
from proxy.core.model import Model, Prices
from proxy.core.plan import Plan
from proxy.review.billing import ProviderCache, Tariff
from proxy.review.names import mentions, names_in
from proxy.review.stats import gather_stats
from proxy.settings import Settings
from proxy.text.tokens import O200K
from tests.review.story import STORY
from tests.support.archive import archived

MODELS = {
    "prefix": Model("prefix", O200K, 0, prices=Prices(1, 4, 0.1, 1)),
    "marked": Model("marked", O200K, 0, prices=Prices(1, 4, 0.1, 1.25), breakpoint="cache_control"),
    "local": Model("local", O200K, 0),
}


def prompt(text):
    """A message of 1,280 tokens for each letter."""
    roles = ("user", "assistant") * len(text)
    return Conversation([Message(r, (c,), b"", 1280, 0) for r, c in zip(roles, text, strict=False)])


def bills(model, *texts, gap=1, plan=None):
    cache, tariff = ProviderCache(), Tariff(MODELS[model])
    billed = [cache.bill(tariff, "t", n * gap, prompt(text), plan) for n, text in enumerate(texts)]
    return [round(tokens / 1280, 2) for tokens in billed]


def test_any_shared_prefix_is_cheap_until_it_expires():
    assert bills("prefix", "abc", "abcde", "abXde", "Xbcde") == [3, 2.3, 3.2, 5]
    assert bills("prefix", "abc", "abcde", gap=4000) == [3, 5]


def test_breakpoints_charge_for_writes_and_hit_only_where_they_stood():
    assert bills("marked", "abc", "abcde", "abXde") == [3.75, 2.8, 6.25]
    assert bills("marked", "abc", "abcde", gap=400) == [3.75, 6.25]


def test_a_rewrite_is_cached_up_to_its_recall():
    plan = Plan.untouched(prompt("a"), O200K).insert("question", "recall", "text", "reason")
    assert bills("marked", "abR", "abcdS", plan=plan) == [3.5, 3.7]


def test_a_short_prefix_is_not_cached():
    assert Tariff(MODELS["prefix"]).estimate(5000, 1000) == 5000
    assert Tariff(MODELS["marked"]).estimate(1000, 1000) == 1000


@pytest.fixture
def books(tmp_path):
    class Books:
        def enter(self, received, sent, usage=None, model="prefix", **fields):
            names = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
            fields |= dict(zip(names, usage or (), strict=False))
            counts = {"tokens_received": received, "tokens_sent": sent}
            return archived(storage, ["text"], model=model, **counts, **fields)

        def stats(self, **wanted):
            return gather_stats(storage.archive, Filter(**wanted), MODELS.get)

    with Storage(Settings(data_dir=tmp_path)) as storage:
        yield Books()


def test_losing_the_cache_shows_as_a_negative_saving(books):
    books.enter(12_800, 12_800, (12_800, 0, 0, 0), mode="full")
    books.enter(13_000, 5000, (5000, 0, 0, 0), mode="window")
    stats = books.stats()
    assert stats.by_mode["full"].saved == 0
    assert stats.by_mode["window"].saved == pytest.approx(1280 + 200 - 5000)
    assert stats.total.reported == 2


def test_side_calls_count_against_their_request_and_replays_do_not(books):
    request = books.enter(9000, 1000, (1000, 10, 0, 0), mode="summary")
    books.enter(8000, 8000, (8000, 500, 0, 0), origin="summary", parent=request.id)
    books.enter(1000, 1000, (1000, 10, 0, 0), origin="replay", parent=request.id)
    books.enter(9000, 0, state="refused", mode="summary")
    tally = books.stats(mode="summary").total
    assert (tally.requests, tally.failed, tally.side_calls) == (2, 1, 1)
    assert (tally.side_cost, tally.saved, tally.received_tokens) == (10_000, -2000, 9000)
    assert list(books.stats().by_mode) == ["summary"]


def test_without_usage_the_bill_is_estimated_and_says_so(books):
    for received, sent in ((10_000, 2560), (10_100, 2660), (10_200, 1500)):
        books.enter(received, sent)
    books.enter(500, 0, cache="hit", thread=1)
    stats = books.stats()
    assert stats.total.billed_tokens == 2560 + (256 + 100) + 1500
    assert (stats.total.reported, stats.total.cache_hits) == (0, 1)
    assert "0 of the 3" in stats.notes[1] and "estimates" in stats.notes[1]


def test_the_untouched_bill_is_in_the_providers_tokens_and_by_its_rules(books):
    books.enter(20_000, 4000, (2000, 0, 0, 2000), "marked")
    for _ in range(2):
        books.enter(20_000, 4000, (2000, 0, 0, 0), "local")
    by_model = books.stats().by_model
    assert (by_model["marked"].cost, by_model["marked"].untouched_cost) == (2500, 12_500)
    assert (by_model["local"].untouched_billed_tokens, by_model["local"].unpriced) == (20_000, 2)


def test_days_and_the_series_add_up(books):
    for day in (1, 1, 2, 5):
        books.enter(100, 40, created=1_700_000_000 + day * 86_400)
    stats = books.stats(until=1_700_000_000 + 6 * 86_400)
    assert [tally.requests for tally in stats.by_day.values()] == [2, 1, 1]
    assert sum(point.sent_tokens for point in stats.series) == 160
    assert books.stats(search="nowhere").total.requests == 0


def test_the_command_reports_real_traffic(proxy, task):
    proxy.chat(STORY, mode="lean", task=task)
    total = json.loads(proxy.command("stats", "--task", task, "--json"))["total"]
    assert (total["requests"], total["provider_input_tokens"]) == (1, 11)
    assert total["saved"] > 0
    assert "provider's usage for 1 of the 1" in proxy.command("stats", "--task", task)


def test_names_and_figures_are_found_in_both_languages():
    answer = "Sure. Ask Maria about order LB-2040, due 14:30, in get_user. "
    answer += "请联系王经理，送四十个到Leeds。"
    assert names_in(answer) == ["Maria", "LB-2040", "14:30", "get_user", "王经理", "Leeds"]
    assert mentions("in 2012 or 12.", "12") and not mentions("in 2012", "12")
