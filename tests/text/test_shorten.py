import json
import re

from hypothesis import given
from hypothesis import strategies as st

from proxy.text.shorten import shorten
from proxy.text.tokens import O200K

GAP = re.compile(r"\[lines? (\d+)(?:-(\d+))? of \d+ not shown here; the source is intact\]")
lines = st.lists(st.text("ab 错误:.\t", max_size=60).map("x{}".format), min_size=2, max_size=200)
values = st.recursive(
    st.one_of(st.integers(), st.text(max_size=200), st.none()),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=8), inner),
    max_leaves=150,
)


@given(lines, st.integers(30, 600))
def test_lines_stay_whole_and_each_gap_says_which_are_missing(original, room):
    short = shorten("\n".join(original), room, O200K)
    assert O200K.count(short) <= room
    restored = []
    for line in short.split("\n"):
        gap = GAP.fullmatch(line)
        restored += original[int(gap[1]) - 1 : int(gap[2] or gap[1])] if gap else [line]
    assert restored == original


@given(st.lists(values, min_size=1), st.integers(40, 400), st.sampled_from([None, 2]))
def test_json_stays_json(value, room, indent):
    short = shorten(json.dumps({"rows": value}, indent=indent), room, O200K)
    assert O200K.count(short) <= room
    assert isinstance(json.loads(short), dict)


def test_the_start_the_end_and_errors_stay():
    log = [f"test_{n} passed" for n in range(2000)]
    log[1234] = "test_1234 FAILED: KeyError: 'price'"
    kept = shorten("\n".join(log), 300, O200K).split("\n")
    assert (kept[0], kept[-1]) == (log[0], log[-1])
    assert log[1234] in kept


def test_a_long_list_inside_an_object_loses_whole_elements():
    rows = [{"id": n, "price": n * 3} for n in range(1000)]
    short = json.loads(shorten(json.dumps({"ok": True, "rows": rows, "next": None}), 300, O200K))
    assert list(short) == ["ok", "rows", "next"]
    [gap] = [row for row in short["rows"] if row not in rows]
    assert "of 1000 not shown" in gap
    assert (short["rows"][0], short["rows"][-1]) == (rows[0], rows[-1])


def test_a_small_result_is_left_alone():
    assert shorten("a.py\nb.py\n", 50, O200K) == "a.py\nb.py\n"


def test_a_text_that_is_one_line_keeps_its_ends():
    line = str([{"id": n} for n in range(5000)])
    head, gap, tail = shorten(line, 300, O200K).split("\n")
    assert line.startswith(head) and line.endswith(tail) and len(head) > 100
    assert f"{len(head) + 1}-{len(line) - len(tail)}" in gap


def test_json_inside_a_string_loses_whole_elements():
    short = shorten(json.dumps({"text": json.dumps(list(range(5000)))}), 300, O200K)
    assert json.loads(json.loads(short)["text"])[-1] == 4999
