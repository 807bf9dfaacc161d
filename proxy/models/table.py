"""Windows, tokenizers and prices by model name."""

import asyncio
import dataclasses
import functools
import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from proxy.core.errors import ConfigError
from proxy.core.memo import Memo
from proxy.core.model import ECHO, PAGE_TOKENS, Breakpoint, Model, Prices, Tokenizer
from proxy.models.calibration import rescaled
from proxy.models.families import Families, base_name, has_own_price, stated_window
from proxy.models.prices import prices_in
from proxy.text.tokens import CL100K, O200K, Estimate, tokenizer_named
from proxy.upstream.options import ModelOptions, RouteOptions, match

ASSUMED_WINDOW = 32_768
_LARGEST_GUESS = 2_000_000
# The table gives these for OpenAI's models as it gives windows, but output comes on top of them.
_INPUT_CAPS = (272_000, 922_000)
_O200K_MODELS = ("gpt-4o", "gpt-4.", "gpt-5", "gpt-6", "gpt-oss", "chatgpt-", "o1", "o3", "o4")
_CL100K_MODELS = ("gpt-4", "gpt-3.5", "gpt-35")
_IMAGE_CAPS = {"gpt-5.6": 36_000, "gpt-6": 36_000, "claude": 4_784}
_CLAUDE_PAGE_TOKENS = 1600
_CLAUDE = re.compile(r"claude-(?P<line>[a-z]+)-(?P<major>\d\d?)(?:[-.](?P<minor>\d\d?))?(?!\d)")


class _Row(msgspec.Struct, gc=False):
    alias_of: str | None = None
    mode: str | None = None
    # The table's sample row has prose in these two.
    max_input_tokens: Any = None
    max_output_tokens: Any = None
    prompt_cache_min_tokens: float | None = None
    supports_prompt_caching: bool | None = None
    supports_prompt_cache_breakpoint: bool | None = None
    entry: msgspec.Raw = msgspec.Raw(b"{}")
    """All of the row, as its prices go by too many names to list."""

    @property
    def window(self) -> int:
        """0 if the row gives none."""
        return self.max_input_tokens if isinstance(self.max_input_tokens, int) else 0

    @property
    def prices(self) -> Prices | None:
        return prices_in(msgspec.json.decode(self.entry))


def litellm_folder() -> Path:
    """Where LiteLLM keeps its data files. Importing it would take seconds."""
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("litellm is not installed")
    return Path(spec.origin).parent


@functools.cache
def _table() -> dict[str, _Row]:
    file = litellm_folder() / "model_prices_and_context_window_backup.json"
    entries = msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw])
    decode = msgspec.json.Decoder(_Row).decode
    return {
        name: msgspec.structs.replace(decode(entry), entry=entry) for name, entry in entries.items()
    }


@functools.cache
def _families() -> Families:
    rows = _table().items()
    return Families(name for name, row in rows if row.window and row.mode in ("chat", "responses"))


class Models:
    """Models as the table and the config describe them."""

    def __init__(
        self,
        configured: Mapping[str, ModelOptions],
        routes: Mapping[str, RouteOptions] | None = None,
        folder: Path = Path(),
    ) -> None:
        """Both mappings go by name or pattern. `folder` is that of the config file."""
        self._configured, self._routes, self._folder = configured, routes or {}, folder
        self._known: Memo[str, Model] = Memo(2000, _weight)
        self._loaded: Memo[str, Model] = Memo(2000, _weight)
        # A vocabulary takes a moment to load, which no request should wait for.
        for section, entries in (("models", configured), ("routes", self._routes)):
            for pattern, options in entries.items():
                try:
                    tokenizer_named(options.tokenizer or O200K.name, folder)
                except ConfigError as error:
                    raise ConfigError(f"{section}.{pattern}.tokenizer: {error}") from None

    def named(self, name: str) -> Model:
        return self._known.get(name) or self._known.put(name, self._describe(name))

    async def load(self, name: str) -> Model:
        """The same, for the event loop. A first use may have to read the table and a vocabulary."""
        return self._loaded.get(name) or await asyncio.to_thread(self._load, name)

    def _load(self, name: str) -> Model:
        model = self.named(name)
        model.tokenizer.count("")
        return self._loaded.put(name, model)

    def as_recorded(self, name: str, window: int, tokenizer: str) -> Model:
        """A model with the window and the calibration that an archived request was planned for."""
        model = self.named(name)
        if window != model.window:
            model = dataclasses.replace(model, window=window, guessed=False)
        if tokenizer.startswith("estimate:"):
            scale, dense = map(float, tokenizer.split(":")[1:3])
            model = dataclasses.replace(model, tokenizer=rescaled(model.tokenizer, scale, dense))
        return model

    def _describe(self, name: str) -> Model:
        route = match(name, self._routes) or RouteOptions()
        model = _from_table(route.model or name, route.provider)
        changes: dict[str, Any] = {"name": name, "translated": bool(route.provider) or "/" in name}
        for options in (route, match(name, self._configured) or ModelOptions()):
            if options.window:
                changes |= {"window": options.window, "guessed": False, "max_input": None}
            if options.tokenizer:
                changes["tokenizer"] = tokenizer_named(options.tokenizer, self._folder)
            if not options.breakpoints:
                changes["breakpoint"] = None
        return dataclasses.replace(model, **changes)


def _weight(model: Model) -> int:
    return 1 + len(model.name) // 100


def with_room_for(model: Model, output: int | None) -> Model:
    """A caller who asks for a long answer shows that a guessed window is larger than that."""
    window = min(2 * (output or 0), _LARGEST_GUESS)
    is_larger = model.guessed and window > model.window
    return dataclasses.replace(model, window=window) if is_larger else model


def _from_table(name: str, provider: str | None) -> Model:
    if name == ECHO:
        return Model(name, O200K, 128_000)
    table, family = _table(), base_name(name)
    tuned = f"ft:{family}" if name.startswith("ft:") else name
    spellings = (f"{provider}/{name}", name, tuned, name.rpartition("/")[2].lower())
    row = next((table[spelling] for spelling in spellings if spelling in table), _Row())
    if row.alias_of in table:
        family, row = base_name(row.alias_of), table[row.alias_of]
    return _from_row(name, family, row) if row.window else _from_family(name, family, row)


def _from_family(name: str, family: str, own: _Row) -> Model:
    """A model whose window the table lacks, described as far as its relatives vouch for it."""
    table, relatives = _table(), _families().nearest(family)
    if not relatives.names:
        return _from_row(name, family, own)
    # Hosts serve one model with various windows. The maker's own row has the plainest name.
    plain = [each for each in relatives.names if each == base_name(each)]
    by_window = sorted(plain or relatives.names, key=lambda each: table[each].window)
    middle = table[by_window[len(by_window) // 2]].window
    nearest = min((each for each in by_window if table[each].window == middle), key=len)
    model = _from_row(name, base_name(nearest), table[nearest])
    shares_price = relatives.is_same_model and not has_own_price(name)
    window = model.window if relatives.is_same_model else max(model.window, ASSUMED_WINDOW)
    return dataclasses.replace(
        model,
        tokenizer=_tokenizer(family) if family.startswith(_CL100K_MODELS) else model.tokenizer,
        window=stated_window(family) or window,
        guessed=True,
        max_output=None,
        prices=own.prices or (model.prices if shares_price else None),
        binds_thinking=_binds_thinking(family),
    )


def _from_row(name: str, family: str, row: _Row) -> Model:
    max_output = row.max_output_tokens if isinstance(row.max_output_tokens, int) else None
    max_input = row.window if row.window in _INPUT_CAPS else None
    window = row.window + (max_output or 0) if max_input else row.window
    return Model(
        name,
        _tokenizer(family),
        window=window or ASSUMED_WINDOW,
        guessed=not window,
        max_input=max_input,
        max_output=max_output,
        max_image_tokens=next((cap for key, cap in _IMAGE_CAPS.items() if key in family), 3000),
        page_tokens=_CLAUDE_PAGE_TOKENS if "claude" in family else PAGE_TOKENS,
        prices=row.prices,
        breakpoint=_breakpoint(family, row),
        cache_minimum=int(row.prompt_cache_min_tokens or 0) or None,
        binds_thinking=_binds_thinking(family),
    )


def _breakpoint(family: str, row: _Row) -> Breakpoint | None:
    """Only where the table vouches for it, as other models may reject the field."""
    if "claude" in family:
        return "cache_control" if row.supports_prompt_caching else None
    is_gpt = family.startswith("gpt-")
    return "prompt_cache_breakpoint" if is_gpt and row.supports_prompt_cache_breakpoint else None


def _binds_thinking(family: str) -> bool:
    if not (claude := _CLAUDE.search(family)):
        return False
    first = (5, 1) if claude["line"] in ("fable", "mythos") else (5, 5)
    return (int(claude["major"]), int(claude["minor"] or 0)) >= first


def _tokenizer(family: str) -> Tokenizer:
    if family.startswith(_O200K_MODELS):
        return O200K
    if family.startswith(_CL100K_MODELS):
        return CL100K
    # Claude's newer tokenizer gives about half as many tokens again as OpenAI's.
    return Estimate(1.55) if "claude" in family else Estimate()
