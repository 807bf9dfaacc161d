import pytest

from proxy.core.memo import Memo


@pytest.mark.parametrize("scale", [1, 4])
def test_it_holds_the_recent_values_up_to_its_capacity(monkeypatch, scale):
    monkeypatch.setattr(Memo, "scale", scale)
    memo = Memo(100)
    for number in range(3, 1001):
        memo.put(number, number)
        memo.fetch(1, lambda: 1)
    assert len(memo) == 100 * scale
    assert memo.get_many([1, 1000, 3]) == [1, 1000, None]


def test_a_large_value_displaces_only_as_many_unused_ones_as_it_must(monkeypatch):
    monkeypatch.setattr(Memo, "scale", 1)
    memo = Memo(10, len)
    for key in "abcde":
        memo.put(key, "xx")
    memo.get_many("a")
    memo.put("e", "xx")
    memo.put("f", "xxxx")
    assert [key for key in "abcdef" if memo.get(key)] == ["a", "d", "e", "f"]
    memo.put("g", "x" * 50)
    assert len(memo) == 1 and memo.get("g")


def test_a_value_in_use_outlasts_any_number_that_are_used_once(monkeypatch):
    monkeypatch.setattr(Memo, "scale", 1)
    memo = Memo(10)
    memo.put("live", 1)
    for number in range(100):
        memo.put(number, number)
        assert memo.get_many(["live"]) == [1]
