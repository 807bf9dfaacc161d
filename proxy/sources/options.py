"""The settings of memory and of context providers."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, PositiveFloat, PositiveInt, Tag

from proxy.core.options import Options

MAX_FACTS = 1000
Phrases = tuple[Annotated[str, Field(min_length=1)], ...]


class MemoryOptions(Options):
    triggers: Phrases = (
        "remember that",
        "remember this",
        "remember:",
        "remember,",
        "remember I",
        "remember my",
        "remember our",
        "remember to always",
        "remember to never",
        "keep in mind",
        "don't forget I",
        "don't forget my",
        "don't forget that",
        "do not forget that",
        "don't forget,",
        "do not forget I",
        "do not forget my",
        "bear in mind",
        "make a note that",
        "for future reference",
        "记住",
        "记一下",
        "请记得我",
        "别忘了我",
        "别忘了，",
        "别忘记我",
        "不要忘了我",
        "不要忘记我",
    )
    """A sentence that opens with one of these asks for something to be kept."""
    preferences: Phrases = (
        "from now on",
        "going forward",
        "I prefer",
        "my preference",
        "always answer",
        "always reply",
        "always respond",
        "从现在起",
        "从现在开始",
        "以后请",
        "以后都",
        "以后叫我",
        "以后就叫我",
        "以后用",
        "今后请",
        "我的偏好",
        "我偏好",
    )
    """A sentence that opens with one of these sets a preference."""
    half_life_days: PositiveFloat = 180
    """A fact this much older than a user's newest has half its recency left."""
    max_facts: PositiveInt = MAX_FACTS
    """For each user."""
    model: str | None = None
    """A model that reads the user's words in the background, and keeps their facts up to date."""
    keep_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """How long `remember` holds a turn. Without it, until the turn is removed."""


class _Provider(Options):
    refresh: Annotated[float, Field(ge=0)] = 10
    """Seconds for which its content is used before it is asked again."""


class FolderOptions(_Provider):
    """`folder` reads documents. `project` reads source code, and also shows the file tree."""

    type: Literal["folder", "project"]
    path: Path


class EnvOptions(_Provider):
    type: Literal["env"]
    names: tuple[str, ...]


class HttpOptions(_Provider):
    type: Literal["http"]
    url: Annotated[str, Field(pattern="^https?://")]
    key_variable: str | None = None
    """The environment variable whose value is sent as a bearer token."""
    refresh: Annotated[float, Field(ge=0)] = 60


class PluginOptions(_Provider):
    type: str
    """The name of a `ctxmode.providers` entry point."""
    options: dict[str, Any] = Field(default_factory=dict)


def _kind(value: object) -> str:
    given = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
    kinds = {"folder": "folder", "project": "folder", "env": "env", "http": "http"}
    return kinds.get(str(given).lower(), "plugin")


ProviderOptions = Annotated[
    Annotated[FolderOptions, Tag("folder")]
    | Annotated[EnvOptions, Tag("env")]
    | Annotated[HttpOptions, Tag("http")]
    | Annotated[PluginOptions, Tag("plugin")],
    Discriminator(_kind),
]
