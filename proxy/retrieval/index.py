"""A searchable index of messages, extended as a conversation grows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from proxy.core.body import digest
from proxy.core.conversation import Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.retrieval.languages import are_distinct, language_of
from proxy.retrieval.lexicon import FIRST_TERM, STOP, Lexicon, Numbers
from proxy.retrieval.priors import TRAITS, Priors, Table, priors_of, traits_of
from proxy.retrieval.reading import REMARK_TOKENS, Passage, read
from proxy.retrieval.terms import words
from proxy.text.sections import DOCUMENT_TOKENS

_LANGUAGE_SAMPLES = 16
_PASSAGE_BITS = 32
_PASSAGE_MASK = (1 << _PASSAGE_BITS) - 1


@dataclass(frozen=True)
class Index:
    """The passages of some messages, and where each term occurs in them.

    It is immutable, and the same however many extensions it took to reach these messages.
    """

    digests: list[bytes] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    lexicon: Lexicon = field(default_factory=Lexicon)
    speakers: Mapping[str, int] = field(default_factory=lambda: {"": 0})
    postings: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    """Each occurrence of a term as one number, the term above the passage, in order."""
    traits: Table = field(default_factory=lambda: np.zeros(0, TRAITS))

    @cached_property
    def priors(self) -> Priors:
        return priors_of(self.traits, self.speakers)

    @cached_property
    def languages(self) -> Counter[str]:
        """How many passages of an even sample are in each language."""
        sample = self.passages[:: len(self.passages) // _LANGUAGE_SAMPLES + 1]
        return Counter(language_of(words(passage.wording)) for passage in sample)

    def is_foreign_to(self, language: str) -> bool:
        """Whether more of the text is in other languages than in this one."""
        foreign = sum(n for other, n in self.languages.items() if are_distinct(language, other))
        # A stray passage among code or figures does not make the text foreign.
        return foreign > max(self.languages[language], self.languages.total() / 4)

    def ranges(self, terms: Numbers) -> tuple[Numbers, Numbers]:
        """Where each term's occurrences start in `postings`, and how many there are."""
        starts = self.postings.searchsorted(terms << _PASSAGE_BITS)
        return starts, self.postings.searchsorted((terms + 1) << _PASSAGE_BITS) - starts

    def occurrences(self, terms: Numbers) -> tuple[Numbers, Numbers]:
        """For each occurrence of any of `terms`: which of them it is, and in which passage."""
        starts, counts = self.ranges(terms)
        which = np.arange(len(terms)).repeat(counts)
        places = np.arange(len(which)) + (starts - counts.cumsum() + counts)[which]
        return which, self.postings[places] & _PASSAGE_MASK

    def extended(self, messages: Sequence[Message], tokenizer: Tokenizer) -> "Index":
        new: list[Passage] = []
        date = self.passages[-1].date if self.passages else None
        for source, message in enumerate(messages, len(self.digests)):
            new += read(message, source, date, tokenizer)
            date = new[-1].date if new else date

        # A heading's words count in every passage under it.
        worded = [words(f"{passage.title} {passage.wording}") for passage in new]
        every_word = list(chain.from_iterable(worded))
        authors = [messages[passage.source - len(self.digests)] for passage in new]
        # A long reply is most of a chat's words, and has enough of them to be matched exactly.
        brief = [m.role != "assistant" or m.tokens < REMARK_TOKENS for m in authors]
        lexicon = self.lexicon.extended(every_word, chain.from_iterable(compress(worded, brief)))
        terms = lexicon.numbers(every_word)
        owners = np.arange(len(new)).repeat([len(found) for found in worded])
        searched = _searched(terms, owners)
        postings = (terms[searched] << _PASSAGE_BITS) | (owners[searched] + len(self.passages))
        postings.sort()

        speakers = dict(self.speakers)
        lengths = np.bincount(owners[terms >= FIRST_TERM], minlength=len(new)).tolist()
        rows = [
            traits_of(*each, speakers) for each in zip(new, authors, worded, lengths, strict=True)
        ]
        return Index(
            self.digests + [message.digest for message in messages],
            self.passages + new,
            lexicon,
            speakers,
            np.sort(np.concatenate([self.postings, postings]), kind="stable"),
            np.concatenate([self.traits, np.array(rows, TRAITS)]),
        )

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        arrays = self.postings.nbytes + self.lexicon.settled.nbytes + self.lexicon.recent.nbytes
        return 20_000 + arrays + 800 * len(self.passages) + 150 * len(self.lexicon.words)


def _searched(terms: Numbers, owners: Numbers) -> NDArray[np.bool_]:
    """Which words to index: all but the function words of Chinese, and of English passages."""
    is_function_word = terms < FIRST_TERM
    counts = np.bincount(owners, is_function_word)
    is_english = counts >= np.maximum(np.bincount(owners) / 6, 3)
    searched: NDArray[np.bool_] = (terms != STOP) & ~(is_function_word & is_english[owners])
    return searched


_indexes: Memo[tuple[object, ...], Index] = Memo(64_000_000, lambda index: index.weight)


def index_of(messages: Sequence[Message], tokenizer: Tokenizer) -> Index:
    """The index of these messages, built on the longest start of them that was indexed before."""
    digests, name = [message.digest for message in messages], tokenizer.name

    def key(count: int) -> tuple[object, ...]:
        # A sample is enough to look an index up, since what is found is checked in full.
        return name, count, digests[0], digests[count // 2], digests[count - 1]

    for count in range(len(digests), 0, -1):
        if (index := _indexes.get(key(count))) and index.digests == digests[:count]:
            break
    else:
        index, count = Index(), 0
    if count == len(digests):
        return index
    # Left to age, the versions of one conversation's index would crowd out other conversations.
    _indexes.discard(key(count))
    return _indexes.put(key(len(digests)), index.extended(messages[count:], tokenizer))


def index_of_texts(texts: Sequence[str], tokenizer: Tokenizer) -> Index:
    """An index in which each of these texts is a source."""
    return index_of([_as_message(text, 0) for text in texts], tokenizer)


def index_of_document(text: str, tokenizer: Tokenizer) -> Index:
    """An index of one text, divided into sections however short it is."""
    return index_of([_as_message(text, DOCUMENT_TOKENS)], tokenizer)


def _as_message(text: str, tokens: int) -> Message:
    """The text as a tool's output, in which no date, speaker or instruction is looked for."""
    return Message("tool", (text,), digest(f"{tokens}:{text}".encode(errors="replace")), tokens, 0)
