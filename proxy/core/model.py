"""What the proxy needs to know about a model."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol

import msgspec

ECHO = "echo"
"""The built-in model, which describes its prompt."""

PAGE_TOKENS = 765
"""A page of paper in OpenAI's four tiles. Gemini charges less."""

Breakpoint = Literal["cache_control", "prompt_cache_breakpoint"]

Caching = Literal["automatic", "marked", "unmarked", "none"]
"""How a request's prefix gets cached: by the provider itself, at the client's breakpoints, only if
breakpoints are added, or not at all."""


class Tokenizer(Protocol):
    @property
    def name(self) -> str:
        """Tokenizers with the same name give the same counts, so it can key a cache."""

    def count(self, text: str) -> int: ...


class Prices(msgspec.Struct, frozen=True, omit_defaults=True):
    """US dollars per token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_long_write: float | None = None
    """For a prefix that is kept longer than usual, such as an hour."""
    tiers: tuple[tuple[int, Prices], ...] = ()
    """The prices of a whole request whose input is over so many tokens, highest first."""

    def for_input(self, tokens: int) -> Prices:
        for threshold, prices in self.tiers:
            if tokens > threshold:
                return prices
        return self


class Learned(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a plan knew of a model besides its window and counts, as it stood at the time."""

    guessed: bool = False
    max_input: int | None = None
    enforced_output: int | None = None
    max_images: int | None = None
    max_bytes: int | None = None
    prices: Prices | None = None


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    tokenizer: Tokenizer
    window: int
    """Input and output together."""
    guessed: bool = False
    """The window is its family's or a default, so it guides trimming but refuses nothing."""
    max_input: int | None = None
    max_output: int | None = None
    enforces_output: bool = False
    """Its upstream has refused an output limit over `max_output`. A table's figure may be stale."""
    max_images: int | None = None
    """The most pictures that its upstream takes in one request."""
    max_bytes: int | None = None
    """The largest request body that its upstream takes."""
    max_image_tokens: int = 3000
    page_tokens: int = PAGE_TOKENS
    """What the picture of a PDF's page costs, on top of its text."""
    prices: Prices | None = None
    breakpoint: Breakpoint | None = None
    """The field that marks a prefix, if the provider caches only where it is told to."""
    cache_minimum: int | None = None
    """The shortest prefix that the provider caches, where that is published."""
    binds_thinking: bool = False
    """Its thinking is signed together with all that came before, so an edit invalidates it."""
    translated: bool = False
    """A gateway or LiteLLM turns chat completions into the provider's own format for it."""

    @property
    def counting(self) -> str:
        """Names all that decides a message's size, so it can key a cache."""
        return f"{self.tokenizer.name} {self.max_image_tokens} {self.page_tokens}"

    @property
    def learned(self) -> Learned:
        output = self.max_output if self.enforces_output else None
        limits = (self.max_input, output, self.max_images, self.max_bytes)
        return Learned(self.guessed, *limits, self.prices)

    def knowing(self, learned: Learned) -> Model:
        return replace(
            self,
            guessed=learned.guessed,
            max_input=learned.max_input,
            max_output=learned.enforced_output or self.max_output,
            enforces_output=learned.enforced_output is not None,
            max_images=learned.max_images,
            max_bytes=learned.max_bytes,
            prices=learned.prices,
        )
