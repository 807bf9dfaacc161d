"""Reading an upstream's complaint that a prompt is too long."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_LONGEST_ERROR = 20_000
_SMALLEST_WINDOW = 128


def _any_of(*patterns: str) -> list[re.Pattern[str]]:
    """`#` stands for a number, and `(#)` for the one that is wanted."""
    number = r"\d[\d,]{0,11}"
    return [re.compile(pattern.replace("#", number), re.IGNORECASE) for pattern in patterns]


_INPUT_LIMITS = _any_of("Input tokens exceed the configured limit of (#)")  # OpenAI
_WINDOWS = _any_of(
    r'"n_ctx\\?": ?(#)',  # llama.cpp
    r"available context size \((#)",
    "maximum context length is (#)",  # OpenAI, Azure, DeepSeek, vLLM
    r"prompt is too long: # tokens (?:>|\\u003e) (#)",  # Anthropic
    r"exceed context limit: # \+ # (?:>|\\u003e) (#)",
    r"exceeds the maximum number of tokens allowed \(?(#)",  # Gemini
    "too large for model with (#) maximum context length",  # Mistral
)
_WITHOUT_NUMBERS = re.compile(
    "context_length_exceeded|exceed_context_size|exceeds the (?:available )?context (?:size|window)"
    "|prompt is (?:too long|longer than the context length)|input is too long",
    re.IGNORECASE,
)
# vLLM's "at least" is not here: it stops counting one token past the limit.
_PROMPT_SIZES = _any_of(
    r'"n_prompt_tokens\\?": ?(#)',
    r"request \((#) tokens\) exceeds",
    r"\((#) in the messages",
    "messages resulted in (#) tokens",
    "(?:request has|prompt contains) (#) (?:input )?tokens",
    "prompt is too long: (#) tokens",
    r"exceed context limit: (#) \+",
    r"input token count \((#)\)",
)


class Overflow(NamedTuple):
    """As much as the error says."""

    window: int | None = None
    max_input: int | None = None
    prompt: int | None = None
    """The size of the refused prompt, by the upstream's count."""


def read_overflow(error: bytes, prompt: bytes = b"") -> Overflow | None:
    """None for any other error. Providers agree on no shape, so only the words are read.

    An error may quote the request, so words that stand in the `prompt` do not count.
    """
    text = error[:_LONGEST_ERROR].decode(errors="replace")

    def matches(patterns: list[re.Pattern[str]]) -> Iterator[re.Match[str]]:
        found = (match for pattern in patterns for match in islice(pattern.finditer(text), 3))
        return (match for match in found if match[0].encode() not in prompt)

    def first(patterns: list[re.Pattern[str]]) -> int | None:
        numbers = (int(match[1].replace(",", "")) for match in matches(patterns))
        return next((number for number in numbers if is_plausible(number)), None)

    said = Overflow(first(_WINDOWS), first(_INPUT_LIMITS), first(_PROMPT_SIZES))
    return said if said.window or said.max_input or any(matches([_WITHOUT_NUMBERS])) else None


def is_plausible(tokens: object) -> bool:
    return isinstance(tokens, int) and _SMALLEST_WINDOW <= tokens < 2**30
