import pytest

from proxy.core.memo import Memo


@pytest.mark.parametrize("scale", [1, 4])
def test_it_holds_the_recent_values_up_to_its_capacity(monkeypatch, scale):
    monkeypatch.setattr(Memo, "scale", scale)
    memo = Memo(100)
    for number in range(1, 1001):
        memo.put(number, number)
        assert memo.get(1) == 1
    held = len(memo._young | memo._old)
    assert 50 * scale <= held <= 100 * scale
    assert (memo.get(1000), memo.get(2)) == (1000, None)
