"""What is worked out from some messages in order to search them. It holds no copy of their text."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.core.conversation import Message
from proxy.core.model import Tokenizer
from proxy.retrieval.arrays import appended, first_of_each
from proxy.retrieval.languages import language_of
from proxy.retrieval.lexicon import Lexicon
from proxy.retrieval.numbering import FIRST_TERM, STOP, Numbered, Numbers, numbered
from proxy.retrieval.packed import Packed
from proxy.retrieval.postings import Postings
from proxy.retrieval.priors import TRAITS, Priors, priors_of, traits_of
from proxy.retrieval.reading import REMARK_TOKENS, Passage, read
from proxy.retrieval.terms import WordList, word_list, words

_LANGUAGE_SAMPLES = 16
_PRIOR_BYTES, _VECTOR_BYTES = 50, 12
"""What is worked out later for each passage, and for each term with a vector."""


class Contents(msgspec.Struct, frozen=True, dict=True):
    """The passages of some messages, and where each term occurs in them.

    It is immutable, and gives the same results by whatever steps it came to these messages.
    """

    digests: list[bytes] = []
    passages: Packed = Packed()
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
        lexicon, passages = self.lexicon, self.passages
        arrays = *msgspec.structs.astuple(self.postings), lexicon.embedded, lexicon.pieces
        held = sum(array.nbytes for array in (*arrays, self.traits, passages.starts))
        held += len(passages.data) + len(lexicon.stems) + 8 * len(self.digests)
        return 4000 + held + _PRIOR_BYTES * len(passages) + _VECTOR_BYTES * len(lexicon.embedded)

    def extended(self, messages: Sequence[Message], tokenizer: Tokenizer) -> Contents:
        """The contents of these messages, which start with those that it has."""
        new: list[Passage] = []
        first = len(self.passages)
        date = self.passages.without_text(first - 1).date if first else None
        for source in range(len(self.digests), len(messages)):
            new += read(messages[source], source, date, tokenizer)
            date = new[-1].date if new else date

        authors = [messages[passage.source] for passage in new]
        found = numbered(map(_words_of, new))
        terms, owners = found.terms, found.texts
        searched = _searched(terms, owners)
        is_new = (found.word_terms >= FIRST_TERM) & ~self.postings.has(found.word_terms)
        new_stems = list(dict.fromkeys(compress(found.stems, is_new.tolist())))

        speakers = {"": 0, **self.speakers}
        passages = self.passages.extended(new)
        return Contents(
            self.digests + [message.digest for message in messages[len(self.digests) :]],
            passages,
            appended(self.traits, traits_of(new, authors, found, speakers)),
            speakers,
            self.postings.extended(terms[searched], owners[searched] + first),
            self.lexicon.extended(new_stems, *_to_embed(found, authors, first)),
            _languages(passages, messages, self.languages),
        )

    def shortened(self, messages: Sequence[Message]) -> Contents:
        """The contents of these messages, which are a start of those that it has."""
        size = int(self.traits["source"].searchsorted(len(messages)))
        passages = self.passages.before(size)
        return Contents(
            self.digests[: len(messages)],
            passages,
            self.traits[:size],
            self.speakers,
            self.postings.before(size),
            self.lexicon.before(size),
            _languages(passages, messages, self.languages),
        )


def _words_of(passage: Passage) -> WordList:
    """A heading's words count in every passage under it."""
    return word_list(f"{passage.title} {passage.wording}")


def _searched(terms: Numbers, owners: Numbers) -> NDArray[np.bool_]:
    """Which words to index: all but the function words of Chinese, and of English passages."""
    is_function_word = terms < FIRST_TERM
    counts = np.bincount(owners, is_function_word)
    is_english = counts >= np.maximum(np.bincount(owners) / 6, 3)
    searched: NDArray[np.bool_] = (terms != STOP) & ~(is_function_word & is_english[owners])
    return searched


def _to_embed(
    found: Numbered, authors: Sequence[Message], first: int
) -> tuple[list[str], Numbers, Numbers]:
    """The words that deserve a vector, in order, with the term and the first passage of each."""
    # A long reply is most of a chat's words, and has enough of them to be matched exactly.
    deserves = [author.role != "assistant" or author.tokens < REMARK_TOKENS for author in authors]
    among = np.array(deserves, np.bool_)[found.texts[: len(found.spellings)]].nonzero()[0]
    firsts = among[first_of_each(found.spellings[among])]
    spelled = [found.words[at] for at in found.spellings[firsts].tolist()]
    return spelled, found.terms[firsts], found.texts[firsts] + first


def _languages(
    passages: Packed, messages: Sequence[Message], known: Mapping[int, str]
) -> Mapping[int, str]:
    """The step doubles as the passages do, so that a sample serves again."""
    step = 1 << (len(passages) // (2 * _LANGUAGE_SAMPLES)).bit_length()

    def language(at: int) -> str:
        return language_of(words(passages.with_text(at, messages).wording))

    return {at: known[at] if at in known else language(at) for at in range(0, len(passages), step)}
