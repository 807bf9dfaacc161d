"""However JSON is nested, shortening reads each character only a few times."""

import json

import pytest

from proxy.text import structure
from proxy.text.shorten import shorten

SIZE, DEPTH = 2_000_000, 400


class Tally:
    """A tokenizer and a JSON decoder that add up the characters that they read."""

    name = "tally"
    tokenized = decoded = 0

    def count(self, text):
        self.tokenized += len(text)
        return len(text) // 4

    def raw_decode(self, text, start):
        value, stop = json.JSONDecoder().raw_decode(text, start)
        self.decoded += stop - start
        return value, stop


def rows(size):
    return json.dumps([f"row {n:>45}" for n in range(size // 53)])


def nested(inside, beside="", depth=DEPTH):
    return f'{{{beside}"a":' * depth + inside + "}" * depth


def quoted(text, times):
    """Escaped by number, quotes and backslashes do not double at each level."""
    for _ in range(times):
        text = '["' + text.replace("\\", r"\u005c").replace('"', r"\u0022") + '"]'
    return text


SHAPES = {
    "deep": lambda: nested(rows(SIZE)),
    "padded": lambda: nested("0", f'"pad": "{"word " * (SIZE // DEPTH // 5)}",'),
    "troubled": lambda: nested(rows(SIZE), '"error": "failed",'),
    "branching": lambda: f"[{','.join([nested(rows(SIZE // 4))] * 4)}]",
    "in a string": lambda: json.dumps({"text": nested(rows(SIZE))}),
    "in many strings": lambda: quoted(str(list(range(SIZE // 10))), DEPTH),
}


@pytest.mark.parametrize("budget", [8000, 200_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_work_follows_the_size_of_the_input(shape, budget, monkeypatch):
    text, tally = SHAPES[shape](), Tally()
    monkeypatch.setattr(structure, "_DECODER", tally)
    short = shorten(text, budget, tally)
    assert 0 < tally.tokenized < 8 * len(text)
    assert 0 < tally.decoded < 10 * len(text)
    assert tally.count(short) <= budget
    assert json.loads(short)


def test_the_innermost_rows_get_the_room():
    short = shorten(nested(rows(SIZE)), 200_000, Tally())
    assert short.startswith('{"a":' * DEPTH + '["row')
    assert Tally().count(short) > 160_000


def test_brackets_and_quotes_in_strings_are_not_structure():
    found = [{"text": f'{n} ]}} \\" [{{ \\' * 40} for n in range(200)]
    short = json.loads(shorten(json.dumps({"found": found, "n": 200}), 2000, Tally()))
    assert (short["found"][0], short["found"][-1], short["n"]) == (found[0], found[-1], 200)


@pytest.mark.parametrize("depth", [700, 100_000])
def test_json_too_deep_to_walk_is_shortened_as_text(depth):
    short = shorten(nested(rows(SIZE), depth=depth), 200_000, Tally())
    assert 100_000 < Tally().count(short) <= 200_000
