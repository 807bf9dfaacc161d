"""Cutting a text around its code, tables and front matter."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.cli.rewrite.segments import Cutter
from proxy.text.tokens import O200K
from tests.support.messages import prose

HEADER = "| Name | Use |\n|---|---|\n"
BLOCKS = [
    prose(70),
    "天黑了，他走了。" * 9,
    "## A heading",
    "````md\nSECRET\n\n```\nSECRET\n```\n````",
    "1. Run:\n\n    ```sh\n    SECRET\n    ```",
    "> ~~~\n> SECRET\n> ~~~",
    "Indented:\n\n    SECRET",
    "<pre>\nSECRET\n\nSECRET\n</pre>",
    HEADER + "\n".join(f"| ROW {n} | {prose(3 * n, n)} |" for n in range(12)),
]


def cut(text, tokens=100, is_markdown=True):
    return Cutter(text, tokens, O200K, is_markdown=is_markdown).stretches(0, len(text))


@settings(max_examples=60)
@given(st.lists(st.sampled_from(BLOCKS), max_size=8), st.integers(20, 300))
def test_code_is_never_sent_and_a_row_never_without_its_header(blocks, tokens):
    text = "---\ntitle: SECRET\n\ntags: [a]\n---\n" + "\n\n".join(blocks)
    stretches = cut(text, tokens)
    assert "".join(each.text for each in stretches) == text
    for sent in (each.input for each in stretches if not each.is_verbatim):
        assert "SECRET" not in sent
        rows = [line for line in sent.splitlines() if "ROW" in line]
        assert all(row.endswith(" |") for row in rows)
        assert not rows or HEADER in sent[: sent.index("ROW")]
        assert len(rows) == 1 or O200K.count(sent) <= tokens + 2


@pytest.mark.parametrize(
    ("text", "is_markdown"),
    [
        ("    An indented paragraph.\n\n    And another.", False),
        ("One scene.\n\n~~~~~\n\nAnother.\n\n~~~~~\n\nA third.", False),
        ("---\nHe said: no more.\n\n---\nShe left.", True),
        ("A stray fence:\n\n```\n\nThe rest of the book.", True),
    ],
)
def test_prose_that_looks_like_code_is_sent(text, is_markdown):
    assert [each.is_verbatim for each in cut(text, is_markdown=is_markdown)] == [False]
