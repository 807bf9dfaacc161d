"""The bill model, and the savings that `stats` works out from it."""

import json
from itertools import cycle
from zoneinfo import ZoneInfo

import pytest

from proxy.app.storage import Storage
from proxy.archive.filter import Filter
from proxy.archive.prefixes import footprint
from proxy.core.answer import Usage
from proxy.core.model import Model, Prices
from proxy.core.plan import Plan
from proxy.dialects.registry import CHAT, DIALECTS
from proxy.models.table import Models
from proxy.review.billing.every_prefix import visit_of
from proxy.review.billing.provider_cache import CacheRules, Conditions, ProviderCache
from proxy.review.billing.tariff import Tariff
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


def request_of(letters, model="prefix"):
    """A message of 1,280 tokens for each letter, marked if it is a capital."""
    messages = []
    for role, letter in zip(cycle(("user", "assistant")), letters):
        block = {"type": "text", "text": letter.lower() + " so" * 1275}
        marker = {"cache_control": {"type": "ephemeral"}} if letter.isupper() else {}
        messages.append({"role": role, "content": [block | marker]})
    request = CHAT.parse(json.dumps({"messages": messages}).encode())
    return request, CHAT.read(request, MODELS[model]), MODELS[model]


def bills(model, *prompts, gap=1):
    cache, rules = ProviderCache(), CacheRules.of(MODELS[model])
    usages = [
        cache.play(visit_of(*request_of(letters, model), 0), Conditions(rules, n * gap))
        for n, letters in enumerate(prompts)
    ]
    billed = [Tariff(MODELS[model].prices).charge(usage)[0] for usage in usages]
    return pytest.approx([tokens / 1280 for tokens in billed], abs=0.02)


def test_any_shared_prefix_is_cheap_until_it_expires():
    assert bills("prefix", "abc", "abcde", "abxde", "xbcde") == [3, 2.3, 3.2, 5]
    assert bills("prefix", "abc", "abcde", gap=4000) == [3, 5]


def test_breakpoints_charge_for_writes_and_hit_only_where_they_stood():
    assert bills("marked", "abC", "abcdE", "abxdE", "abcde") == [3.75, 2.8, 6.25, 5]
    assert bills("marked", "abC", "abcdE", gap=400) == [3.75, 6.25]
    assert bills("marked", "aBr", "abcDs") == [3.5, 3.7]


def test_long_inputs_and_long_lived_writes_have_prices_of_their_own():
    def cost(model, *usage):
        return Tariff(Models({}).named(model).prices).charge(Usage(*usage))[1]

    assert cost("gemini-2.5-pro", 200_000, 1000) == pytest.approx(0.25 + 0.01)
    assert cost("gemini-2.5-pro", 300_000, 1000, 100_000) == pytest.approx(0.5 + 0.025 + 0.015)
    assert cost("claude-sonnet-4-5", 3000, 0, 0, 3000, 1000) == pytest.approx(0.0075 + 0.006)


@pytest.mark.parametrize(
    ("dialect", "reported", "usage"),
    [
        ("chat", {"prompt_tokens": 9, "completion_tokens": 5, "total_tokens": 714}, Usage(9, 705)),
        ("chat", {"prompt_tokens": 90, "prompt_cache_hit_tokens": 64}, Usage(90, 0, 64)),
        (
            "messages",
            {
                "input_tokens": 5,
                "cache_read_input_tokens": 100,
                "cache_creation_input_tokens": 30,
                "cache_creation": {"ephemeral_1h_input_tokens": 20},
            },
            Usage(135, 0, 100, 30, 20),
        ),
    ],
    ids=["thinking in the total alone", "hits by another name", "writes by lifetime"],
)
def test_usage_is_read_as_each_provider_bills_it(dialect, reported, usage):
    assert DIALECTS[dialect].answer(json.dumps({"usage": reported}).encode()).usage == usage


@pytest.fixture
def books(tmp_path):
    class Books:
        def enter(self, received, sent, usage=None, model="prefix", **fields):
            names = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
            fields |= dict(zip(names, usage or (), strict=False))
            counts = {"tokens_received": received, "tokens_sent": sent}
            return archived(storage, ["text"], model=model, **counts, **fields)

        def turn(self, letters, kept, read, **fields):
            """A request of `request_of`, of which a mode kept the last few messages."""
            request, conversation, model = request_of(letters)
            plan = Plan.untouched(conversation, O200K).drop(0, len(letters) - kept, "cut")
            rewrite = (plan, CHAT.render(request, plan, model)) if plan.changes_anything else None
            fields["footprint"] = footprint(request, conversation, model, rewrite)
            self.enter(conversation.tokens, plan.tokens, (plan.tokens, 0, read), **fields)

        def stats(self, zone=None, **wanted):
            return gather_stats(storage.archive, Filter(**wanted), MODELS.get, zone)

    with Storage(Settings(data_dir=tmp_path)) as storage:
        yield Books()


def test_losing_the_cache_shows_as_a_negative_saving(books):
    books.enter(12_800, 12_800, (12_800, 0, 0, 0), mode="full")
    books.enter(13_000, 5000, (5000, 0, 0, 0), mode="window")
    stats = books.stats()
    assert stats.by_mode["full"].saved == 0
    assert stats.by_mode["window"].saved == pytest.approx(1280 + 200 - 5000)
    assert stats.total.reported == 2


def test_a_period_starts_with_the_cache_that_earlier_requests_left(books):
    books.turn("abc", 3, 0, created=1000)
    books.turn("abcde", 1, 0, created=1100)
    books.turn("abcdefg", 1, 0, created=9000)
    assert books.stats(since=1050, until=2000).total.untouched_billed_tokens == 384 + 2563
    assert books.stats(since=2000).total.untouched_billed_tokens == 7 * 1280 + 3


def test_an_upstream_that_never_reads_its_cache_is_not_credited_with_one(books):
    for letters in ("abc", "abcde", "abcdefg", "abcdefghi"):
        books.turn(letters, len(letters), 0, mode="full")
    books.turn("abcdefghijk", 1, 0, mode="lean")
    assert books.stats().by_mode["lean"].saved_tokens == 10 * 1280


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
        books.enter(received, sent, (0, 0) if sent == 1500 else None)
    books.enter(500, 0, cache="hit", thread=1)
    stats = books.stats()
    assert stats.total.billed_tokens == 2560 + (256 + 100) + 1500
    assert (stats.total.reported, stats.total.cache_hits) == (0, 1)
    assert "0 of the 3" in stats.notes[1] and "estimates" in stats.notes[1]


def test_the_untouched_bill_is_in_the_providers_tokens_and_by_its_rules(books):
    books.enter(20_000, 4000, (2000, 0, 0, 2000), "marked")
    for _ in range(2):
        books.enter(20_000, 4000, (2000, 0), "local")
    by_model = books.stats().by_model
    assert (by_model["marked"].cost, by_model["marked"].untouched_cost) == (2500, 12_500)
    assert (by_model["local"].untouched_billed_tokens, by_model["local"].unpriced) == (20_000, 2)
    assert by_model["local"].saved_tokens == 16_000


def test_days_and_the_series_add_up(books):
    for day in (1, 1, 2, 5):
        books.enter(100, 40, created=1_700_000_000 + day * 86_400)
    stats = books.stats(until=1_700_000_000 + 6 * 86_400)
    assert [tally.requests for tally in stats.by_day.values()] == [2, 1, 1]
    assert sum(point.sent_tokens for point in stats.series) == 160
    days = books.stats(ZoneInfo("Asia/Shanghai"))
    assert (next(iter(days.by_day)), days.time_zone) == ("2023-11-16", "Asia/Shanghai")
    assert books.stats(search="nowhere").total.requests == 0


def test_the_command_reports_real_traffic(proxy, task):
    proxy.chat(STORY, mode="lean", task=task, session="monday")
    total = json.loads(proxy.command("stats", "--task", task, "--json"))["total"]
    assert (total["requests"], total["provider_input_tokens"]) == (1, 11)
    assert total["saved"] > 0
    printed = proxy.command("stats", "--task", task)
    assert "provider's usage for 1 of the 1" in printed and "\nmonday " in printed


def test_names_and_figures_are_found_in_both_languages():
    answer = "Sure. Ask Maria about order LB-2040, due 14:30, in get_user. "
    answer += "请联系王经理，送四十个到Leeds。"
    assert names_in(answer) == ["Maria", "LB-2040", "14:30", "get_user", "王经理", "Leeds"]
    assert mentions("in 2012 or 12.", "12") and not mentions("in 2012", "12")
