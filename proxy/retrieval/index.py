"""A searchable index of messages, extended as a conversation grows."""

from collections import Counter
from collections.abc import Sequence
from typing import overload

from proxy.core.body import digest
from proxy.core.conversation import Message
from proxy.core.model import Tokenizer
from proxy.retrieval.contents import Contents
from proxy.retrieval.kept import contents_of
from proxy.retrieval.languages import are_distinct
from proxy.retrieval.packed import Packed
from proxy.retrieval.priors import Priors
from proxy.retrieval.reading import Passage
from proxy.text.sections import DOCUMENT_TOKENS


class Passages(Sequence[Passage]):
    """An index's passages. Each gets its text from its message when it is asked for."""

    def __init__(self, packed: Packed, messages: Sequence[Message]) -> None:
        self._packed, self._messages, self._numbers = packed, messages, range(len(packed))

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, at: int) -> Passage: ...

    @overload
    def __getitem__(self, at: slice) -> list[Passage]: ...

    def __getitem__(self, at: int | slice) -> Passage | list[Passage]:
        if isinstance(at, slice):
            return [self[number] for number in self._numbers[at]]
        return self._packed.with_text(self._numbers[at], self._messages)

    def without_text(self) -> list[Passage]:
        """All of them, more quickly, for their other fields."""
        return list(map(self._packed.without_text, self._numbers))


class Index:
    """Some messages, ready to be searched. Only its `contents` outlive the request."""

    def __init__(self, contents: Contents, messages: Sequence[Message]) -> None:
        self.contents = contents
        self.digests, self.traits = contents.digests, contents.traits
        self.postings, self.lexicon = contents.postings, contents.lexicon
        self.passages = Passages(contents.passages, messages)

    @property
    def priors(self) -> Priors:
        return self.contents.priors

    def is_foreign_to(self, language: str) -> bool:
        """Whether more of the text is in other languages than in this one."""
        languages = Counter(self.contents.languages.values())
        foreign = sum(n for other, n in languages.items() if are_distinct(language, other))
        # A stray passage among code or figures does not make the text foreign.
        return foreign > max(languages[language], languages.total() / 4)


def index_of(messages: Sequence[Message], tokenizer: Tokenizer) -> Index:
    """The index of these messages, built on what was worked out for them before."""
    return Index(contents_of(messages, tokenizer), messages)


def index_of_texts(texts: Sequence[str], tokenizer: Tokenizer) -> Index:
    """An index in which each of these texts is a source."""
    return index_of([_as_message(text, 0) for text in texts], tokenizer)


def index_of_document(text: str, tokenizer: Tokenizer) -> Index:
    """An index of one text, divided into sections however short it is."""
    return index_of([_as_message(text, DOCUMENT_TOKENS)], tokenizer)


def _as_message(text: str, tokens: int) -> Message:
    """The text as a tool's output, in which no date, speaker or instruction is looked for."""
    return Message("tool", (text,), digest(f"{tokens}:{text}".encode(errors="replace")), tokens, 0)
