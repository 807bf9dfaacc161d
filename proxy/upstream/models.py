"""Windows, tokenizers and prices by model name."""

import dataclasses
import functools
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from proxy.core.memo import Memo
from proxy.core.model import Model, Prices, Tokenizer
from proxy.text.tokens import CL100K, O200K, Estimate, Vocabulary, litellm_folder
from proxy.upstream.options import ModelOptions

ECHO = "echo"
ASSUMED_WINDOW = 32_768
# The table gives these for OpenAI's models as it gives windows, but output comes on top of them.
_INPUT_CAPS = (272_000, 922_000)
_O200K_MODELS = ("gpt-4o", "gpt-4.", "gpt-5", "gpt-6", "gpt-oss", "chatgpt-", "o1", "o3", "o4")
_CL100K_MODELS = ("gpt-4", "gpt-3.5", "gpt-35")
_IMAGE_CAPS = {"gpt-5.6": 36_000, "gpt-6": 36_000, "claude": 4_784}


class _Row(msgspec.Struct, gc=False):
    alias_of: str | None = None
    # The table's sample row has prose in these two.
    max_input_tokens: Any = None
    max_output_tokens: Any = None
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    cache_read_input_token_cost: float | None = None
    cache_creation_input_token_cost: float | None = None

    @property
    def prices(self) -> Prices | None:
        price = self.input_cost_per_token
        if price is None:
            return None
        read, write = self.cache_read_input_token_cost, self.cache_creation_input_token_cost
        return Prices(price, self.output_cost_per_token or 0, read or price, write or price)


@functools.cache
def _table() -> dict[str, _Row]:
    file = litellm_folder() / "model_prices_and_context_window_backup.json"
    return msgspec.json.decode(file.read_bytes(), type=dict[str, _Row])


class Models:
    def __init__(self, configured: Mapping[str, ModelOptions]) -> None:
        """`configured` maps names, or patterns such as `qwen*`, to options."""
        self._configured = configured
        self._known: Memo[str, Model] = Memo(2000, lambda model: 1 + len(model.name) // 100)

    def named(self, name: str) -> Model:
        return self._known.get(name) or self._known.put(name, self._describe(name))

    def _describe(self, name: str) -> Model:
        model = _from_table(name)
        matches = (
            options
            for pattern, options in self._configured.items()
            if fnmatchcase(name.lower(), pattern.lower())
        )
        options = self._configured.get(name) or next(matches, ModelOptions())
        if options.window:
            model = dataclasses.replace(model, window=options.window, guessed=False, max_input=None)
        if options.tokenizer:
            model = dataclasses.replace(model, tokenizer=Vocabulary(options.tokenizer))
        return model


def _from_table(name: str) -> Model:
    if name == ECHO:
        return Model(name, O200K, 128_000)
    # Gateways put a vendor before the name, and fine-tuning wraps it: ft:gpt-4o-mini:acme::id.
    family = name.rpartition("/")[2].lower()
    family = family.split(":")[1] if family.startswith("ft:") else family
    row = _table().get(name) or _table().get(family) or _Row()
    row = _table().get(row.alias_of or "", row)
    window, output = row.max_input_tokens, row.max_output_tokens
    known = isinstance(window, int) and window > 0
    max_output = output if isinstance(output, int) else None
    max_input = window if window in _INPUT_CAPS else None
    return Model(
        name,
        _tokenizer(family),
        window=(window + (max_output or 0) * bool(max_input)) if known else ASSUMED_WINDOW,
        guessed=not known,
        max_input=max_input,
        max_output=max_output,
        max_image_tokens=next((cap for key, cap in _IMAGE_CAPS.items() if key in family), 3000),
        prices=row.prices,
    )


def _tokenizer(family: str) -> Tokenizer:
    if family.startswith(_O200K_MODELS):
        return O200K
    if family.startswith(_CL100K_MODELS):
        return CL100K
    # Claude's newer tokenizer gives about half as many tokens again as OpenAI's.
    return Estimate(1.55) if "claude" in family else Estimate()
