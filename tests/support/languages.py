"""Talk that is recognisably English, and a tiny multilingual model."""

import io

import numpy as np
from safetensors.numpy import save
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from tests.support.messages import prose, small_talk

TRANSLATIONS = [("dog", "狗"), ("called", "叫"), ("ticket", "票")]


def english_talk(turns, seed=0):
    """Small talk with the function words by which a language is known."""
    return [
        message | {"content": message["content"].replace(" ", " of the ")}
        for message in small_talk(turns, words=12, seed=seed)
    ]


def tiny_model():
    """The files of a model laid out as XLM-R's are, in which translations share a vector."""
    # Repeated filler makes the other words rare, as words with a meaning are in a real model.
    lines = [f"{prose(200, n)} of the" for n in range(100)]
    lines += [word for pair in TRANSLATIONS for word in pair]
    pieces = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=pieces,
        model_type="word",
        vocab_size=1000,
        hard_vocab_limit=False,
        use_all_vocab=True,
        num_threads=1,
        minloglevel=2,
    )
    splitter = SentencePieceProcessor(model_proto=pieces.getvalue())
    table = np.random.default_rng(0).normal(size=(len(splitter) + 2, 64)).astype(np.float32)
    for pair in TRANSLATIONS:
        [english], [chinese] = splitter.encode(list(pair))
        table[chinese + 1] = table[english + 1]
    return {
        "sentencepiece.bpe.model": pieces.getvalue(),
        "model.safetensors": save({"embeddings.word_embeddings.weight": table}),
    }
