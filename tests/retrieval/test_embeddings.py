"""WordLlama's vectors are looked up by the pieces that its own tokenizer gives."""

import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from proxy.retrieval import embeddings


@functools.cache
def _tokenizer():
    file = embeddings._folder() / "tokenizers/l2_supercat_tokenizer_config.json"
    return Tokenizer.from_file(str(file))


def pieces_of(text):
    return _tokenizer().encode(text, add_special_tokens=False).ids


@given(st.lists(st.from_regex(r"[a-z]{1,24}", fullmatch=True), max_size=20))
def test_words_have_the_same_pieces_together_as_alone(words):
    pieces, counts = embeddings.word_pieces(words)
    alone = [pieces_of(word) for word in words]
    assert counts.tolist() == [len(each) for each in alone]
    assert pieces.tolist() == [piece for each in alone for piece in each]


@given(st.text() | st.text("ab ,\n退款<s>😀"))
def test_a_texts_vector_is_the_mean_of_its_pieces(text):
    summed = embeddings._mapped_table()[pieces_of(text)].sum(axis=0, dtype=np.float32)
    expected = embeddings.normalised(summed[None, :])
    assert np.allclose(embeddings.static_vectors([text]), expected, atol=1e-6)
