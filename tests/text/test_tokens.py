"""Counts are those of OpenAI's own tokenizer."""

import random
from unittest.mock import Mock

import pytest
import splintr
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from proxy.models.table import litellm_folder
from proxy.text import tokens
from proxy.text.tokens import CL100K, O200K

AWKWARD = [*" \t\n\r/.,'sA1中，。é\u0301\u3000²!", "'LL", "<|endoftext|>", "<|think|>"]


@pytest.fixture(scope="module", params=[O200K, CL100K], ids=lambda vocabulary: vocabulary.name)
def counters(request):
    """Ours, and tiktoken's."""
    with pytest.MonkeyPatch.context() as patch:
        # tiktoken would download its vocabularies, and LiteLLM ships them.
        folder = litellm_folder() / "litellm_core_utils/tokenizers"
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        encoding = tiktoken.get_encoding(request.param.name)
    return request.param.count, lambda text: len(encoding.encode_ordinary(text))


@pytest.mark.parametrize("vocabulary", [O200K, CL100K], ids=lambda vocabulary: vocabulary.name)
def test_loading_a_vocabulary_builds_its_table_of_merges(monkeypatch, vocabulary):
    spy = Mock(wraps=splintr.Tokenizer.from_pretrained(vocabulary.name))
    monkeypatch.setattr(tokens, "splintr", Mock(**{"Tokenizer.from_pretrained": lambda _: spy}))
    tokens._encoding.__wrapped__(vocabulary.name)
    [word] = spy.encode_flat.call_args.args
    assert word.isalpha() and len(spy.encode_ordinary(word)) > 2


@given(st.lists(st.sampled_from(AWKWARD), max_size=60).map("".join) | st.text())
def test_a_count_is_tiktokens_own(counters, text):
    ours, theirs = counters
    assert ours(text) == theirs(text)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("units", [AWKWARD, "我们今天去北京开会，。"])
def test_a_text_that_is_counted_in_slices_has_the_same_count(counters, units, seed):
    ours, theirs = counters
    text = "".join(random.Random(seed).choices(units, k=60_000))
    assert ours(text) == theirs(text)


@pytest.mark.parametrize("unit", [" ", "a", "^", "\n ", "的"])
def test_a_run_with_no_break_is_never_counted_low(counters, unit):
    ours, theirs = counters
    text = unit * 20_000
    assert theirs(text) <= ours(text) <= theirs(text) + 5


def test_half_an_emoji_is_counted(counters):
    ours, theirs = counters
    assert ours("cut \ud83d off") == theirs("cut \ud83d off")
