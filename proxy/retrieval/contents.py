"""What is worked out from some messages in order to search them. It holds no copy of their text."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.core.conversation import Message
from proxy.core.model import Tokenizer
from proxy.retrieval.languages import language_of
from proxy.retrieval.lexicon import Lexicon
from proxy.retrieval.numbering import FIRST_TERM, STOP, Numbers, numbered, stems_of
from proxy.retrieval.postings import Postings
from proxy.retrieval.priors import TRAITS, Priors, priors_of, traits_of
from proxy.retrieval.reading import REMARK_TOKENS, Passage, packed, read, with_text, without_text
from proxy.retrieval.terms import WordList, word_list, words

_LANGUAGE_SAMPLES = 16
_PASSAGE_BYTES = 170
"""What a passage takes beside its row of traits, with its priors."""


class Contents(msgspec.Struct, frozen=True, dict=True):
    """The passages of some messages, and where each term occurs in them.

    It is immutable, and gives the same results by whatever steps it came to these messages.
    """

    digests: list[bytes] = []
    passages: list[bytes] = []
    """Packed, and without their text."""
    traits: NDArray[np.void] = np.zeros(0, TRAITS)
    speakers: Mapping[str, int] = {}
    postings: Postings = Postings()
    lexicon: Lexicon = Lexicon()
    languages: Mapping[int, str] = {}
    """By number, for an even sample of the passages."""

    @cached_property
    def priors(self) -> Priors:
        return priors_of(self.traits, self.speakers)

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        lexicon = self.lexicon
        arrays = *msgspec.structs.astuple(self.postings), lexicon.embedded, lexicon.pieces
        lists = _PASSAGE_BYTES * len(self.passages) + 8 * len(self.digests) + len(lexicon.stems)
        return 4000 + lists + sum(array.nbytes for array in (*arrays, self.traits))

    def extended(self, messages: Sequence[Message], tokenizer: Tokenizer) -> Contents:
        """The contents of these messages, which start with those that it has."""
        new: list[Passage] = []
        date = without_text(self.passages[-1]).date if self.passages else None
        for source in range(len(self.digests), len(messages)):
            new += read(messages[source], source, date, tokenizer)
            date = new[-1].date if new else date

        # A heading's words count in every passage under it.
        worded = [word_list(f"{passage.title} {passage.wording}") for passage in new]
        authors = [messages[passage.source] for passage in new]
        terms, owners, every_word = numbered(worded)
        is_new = (terms >= FIRST_TERM) & ~self.postings.has(terms)
        to_embed = _to_embed(worded, authors, len(self.passages))
        searched = _searched(terms, owners)

        speakers = {"": 0, **self.speakers}
        lengths = np.bincount(owners[terms >= FIRST_TERM], minlength=len(new)).tolist()
        rows = [
            traits_of(*each, speakers) for each in zip(new, authors, worded, lengths, strict=True)
        ]
        passages = [*self.passages, *map(packed, new)]
        return Contents(
            self.digests + [message.digest for message in messages[len(self.digests) :]],
            passages,
            np.concatenate([self.traits, np.array(rows, TRAITS)]),
            speakers,
            self.postings.extended(terms[searched], owners[searched] + len(self.passages)),
            self.lexicon.extended(stems_of(compress(every_word, is_new.tolist())), to_embed),
            _languages(passages, messages, self.languages),
        )

    def shortened(self, messages: Sequence[Message]) -> Contents:
        """The contents of these messages, which are a start of those that it has."""
        size = int(self.traits["source"].searchsorted(len(messages)))
        return Contents(
            self.digests[: len(messages)],
            self.passages[:size],
            self.traits[:size],
            self.speakers,
            self.postings.before(size),
            self.lexicon.before(size),
            _languages(self.passages[:size], messages, self.languages),
        )


def _searched(terms: Numbers, owners: Numbers) -> NDArray[np.bool_]:
    """Which words to index: all but the function words of Chinese, and of English passages."""
    is_function_word = terms < FIRST_TERM
    counts = np.bincount(owners, is_function_word)
    is_english = counts >= np.maximum(np.bincount(owners) / 6, 3)
    searched: NDArray[np.bool_] = (terms != STOP) & ~(is_function_word & is_english[owners])
    return searched


def _to_embed(worded: Sequence[WordList], authors: Sequence[Message], first: int) -> dict[str, int]:
    """The words that deserve a vector, in order, each with the first passage that has it."""
    found: dict[str, int] = {}
    for number, (each, author) in enumerate(zip(worded, authors, strict=True), first):
        # A long reply is most of a chat's words, and has enough of them to be matched exactly.
        if author.role != "assistant" or author.tokens < REMARK_TOKENS:
            found.update({word: number for word in each.words if word not in found})
    return found


def _languages(
    passages: Sequence[bytes], messages: Sequence[Message], known: Mapping[int, str]
) -> Mapping[int, str]:
    """The step doubles as the passages do, so that a sample serves again."""
    step = 1 << (len(passages) // (2 * _LANGUAGE_SAMPLES)).bit_length()

    def language(at: int) -> str:
        return language_of(words(with_text(passages[at], messages).wording))

    return {at: known[at] if at in known else language(at) for at in range(0, len(passages), step)}
