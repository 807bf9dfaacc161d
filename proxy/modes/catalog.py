"""All modes by name: the built-in ones, and those in the config file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import yaml
from pydantic import ValidationError

from proxy.core.errors import BadRequest, ConfigError
from proxy.core.options import describe
from proxy.modes.mode import Mode, canonical

Definition = Mapping[str, Any]

_CACHE = ("cache", "semantic-cache")
_OBSERVE = "observe"
_REMEMBER = "remember"
_BESIDE_A_MODE = (*_CACHE, _OBSERVE, _REMEMBER)
_ALL_PROVIDERS = "providers"
_OWN_SOURCES = ("memory", "core", "anchor")
_NOT_INHERITED = ("name", "aliases")


@dataclass(frozen=True)
class Selection:
    """What a caller asked for: a mode, perhaps remembering or with the cache, or only observed."""

    mode: Mode
    cache: bool = False
    observe: bool = False

    @cached_property
    def label(self) -> str:
        named = {
            _REMEMBER: _REMEMBER in self.mode.sources,
            "cache": self.cache,
            _OBSERVE: self.observe,
        }
        extras = [word for word, is_named in named.items() if is_named]
        implied = extras and self.mode.id == "full"
        return ", ".join(extras if implied else [self.mode.id, *extras])


class Catalog:
    def __init__(
        self,
        custom: Mapping[str, Definition] | None = None,
        providers: Sequence[str] = (),
        origin: str = "config",
    ) -> None:
        """`custom` and `providers` come from the config, and `origin` names it in errors."""
        self._providers = providers
        self._builtin = dict(_builtin_definitions())
        self._custom = {canonical(name): value for name, value in (custom or {}).items()}
        self._origin = origin
        self.modes = {name: self._build(name) for name in self._builtin | self._custom}
        self._by_name = dict(self.modes)
        for mode in self.modes.values():
            for alias in map(canonical, mode.aliases):
                if self._by_name.setdefault(alias, mode) is not mode:
                    raise self._fault(mode.id, f"aliases: {alias!r} already names another mode")
        self._remembering: dict[str, Mode] = {}
        self._plain = {name: Selection(mode) for name, mode in self._by_name.items()}
        for name in {*_OWN_SOURCES, _ALL_PROVIDERS, _REMEMBER}.intersection(providers):
            raise ConfigError(f"{origin}: providers.{name}: this name is reserved")
        for name in self._by_name.keys() & set(_BESIDE_A_MODE):
            raise self._fault(name, "this name is reserved")

    def select(self, names: str, default: Mode | None = None) -> Selection:
        """Read a value of `X-Context-Mode`. If it names no mode, `default` applies."""
        if plain := self._plain.get(names):
            return plain
        given = [canonical(name) for name in names.replace("+", ",").split(",") if name.strip()]
        modes = {name: self._by_name.get(name) for name in given if name not in _BESIDE_A_MODE}
        chosen = default or self.modes["full"]
        for name, mode in modes.items():
            if mode is None:
                valid = ", ".join([*self.modes, "cache", _OBSERVE, _REMEMBER])
                raise BadRequest(f"Unknown mode {name[:60]!r}. The modes are: {valid}.")
            chosen = mode
        if any(mode is not chosen for mode in modes.values()):
            raise BadRequest(
                "Name one mode, with `remember`, `cache` or `observe` if you like, "
                f"not {' and '.join(modes)}."
            )
        if _REMEMBER in given and _REMEMBER not in chosen.sources:
            if chosen.id not in self._remembering:
                self._remembering[chosen.id] = _remembering(chosen)
            chosen = self._remembering[chosen.id]
        return Selection(chosen, any(name in _CACHE for name in given), _OBSERVE in given)

    def _build(self, name: str) -> Mode:
        if not (name.isascii() and name.replace("-", "").replace(".", "").isalnum()):
            raise self._fault(name, "an id travels in a header, so use ASCII letters, digits and -")
        try:
            mode = Mode.model_validate({**self._resolve(name, ()), "id": name})
        except ValidationError as error:
            raise self._fault(name, describe(error)) from None
        return mode.model_copy(update={"sources": self._sources(mode)})

    def _sources(self, mode: Mode) -> tuple[str, ...]:
        """The mode's sources with `providers` spelled out. Each needs the step that places it."""
        placed_by = {name: name for name in _OWN_SOURCES}
        placed_by |= dict.fromkeys([_ALL_PROVIDERS, *self._providers], "provided")
        sources: list[str] = []
        for name in mode.sources:
            if name not in placed_by:
                problem = f"there is no {name!r}; the sources are {', '.join(placed_by)}"
                raise self._fault(mode.id, f"sources: {problem}")
            if not any(placed_by[name] in step.names for step in mode.steps):
                raise self._fault(mode.id, f"sources: {name} needs the step `{placed_by[name]}`")
            sources += self._providers if name == _ALL_PROVIDERS else [name]
        return tuple(dict.fromkeys(sources))

    def _resolve(self, name: str, children: tuple[str, ...]) -> Definition:
        """A definition, laid over the one that it extends or the built-in one of its name."""
        if name not in self._custom:
            return self._builtin[name]
        own = dict(self._custom[name])
        if canonical(str(own.pop("id", name))) != name:
            raise self._fault(name, "id: a mode's id is its key, and this one differs")
        parent = canonical(str(own.pop("extends", name)))
        aliased = (key for key, each in self._builtin.items() if parent in each.get("aliases", ()))
        parent = next(aliased, parent)
        if parent == name:
            return {**self._builtin.get(name, {}), **own}
        if parent in children:
            raise self._fault(name, f"extends: {parent!r} leads back to this mode")
        if parent not in self._builtin and parent not in self._custom:
            raise self._fault(name, f"extends: there is no mode {parent!r}")
        base = self._resolve(parent, (*children, name))
        return {key: value for key, value in base.items() if key not in _NOT_INHERITED} | own

    def _fault(self, name: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._origin}: modes.{name}: {problem}")


def _remembering(mode: Mode) -> Mode:
    """The mode with the user's facts, and its steps inside the one that quotes their past."""
    if not mode.rewrites:
        raise BadRequest(
            f"`remember` adds to the prompt, which `{mode.id}` never changes. "
            "Name a mode beside it, as in `auto, remember`."
        )
    definition = mode.model_dump(mode="json")
    steps = definition["steps"] if "memory" in mode.sources else [*definition["steps"], "memory"]
    definition["sources"] = list(dict.fromkeys([*mode.sources, "memory", _REMEMBER]))
    definition["steps"] = [{_REMEMBER: {"steps": steps}}]
    return Mode.model_validate(definition)


def _builtin_definitions() -> Iterator[tuple[str, Definition]]:
    for file in sorted((files("proxy.modes") / "builtin").iterdir(), key=lambda file: file.name):
        yield file.name.removesuffix(".yaml"), yaml.safe_load(file.read_bytes())
