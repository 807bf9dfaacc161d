"""Settings. Flags win over `CTXMODE_*` variables, which win over the YAML file."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from proxy.archive.options import ArchiveOptions
from proxy.cache.options import CacheOptions
from proxy.core.errors import ConfigError
from proxy.core.options import Options, describe
from proxy.core.scope import CLIENT_KEY_PREFIX
from proxy.exchange.identity import IdentityOptions
from proxy.modes.suggestions import Suggestion
from proxy.sources.anchors.options import AnchorOptions
from proxy.sources.options import MemoryOptions, ProviderOptions
from proxy.sources.word_vectors_options import WordVectorOptions
from proxy.upstream.embeddings_options import EmbeddingsOptions
from proxy.upstream.options import BaseUrl, ModelOptions, RouteOptions, Timeouts


class Settings(Options):
    config: Path | None = None
    """The YAML file that the rest were read from."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=1, le=65535)] = 8484
    """The port to listen on."""
    workers: PositiveInt = 1
    """How many processes serve."""
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = user_data_path("ctxmode")
    """Where the archive and caches are. By default, ctxmode's folder among the user's data."""
    mode: str = "full"
    """For requests that name none."""
    upstream: BaseUrl = "https://api.openai.com/v1"
    """The provider's base URL, for models that no route matches."""
    api_key: SecretStr | None = None
    """The upstream's key, for commands and for callers who have a client key."""
    admin_token: SecretStr | None = None
    """Opens `/admin` and the web page. Without it, one is generated and printed at start."""
    working_memory: PositiveFloat | None = None
    """Each worker's caches of counts and indexes, in units of 200 MB. By default, all workers
    together get a quarter of the machine's or container's memory, and one gets at most 40."""
    shared_work_mb: NonNegativeInt = 1024
    """The disk space in which workers share counts and indexes. With 0 they share none."""
    max_body_mb: PositiveFloat = 64
    """A larger request gets a 413."""
    max_in_flight_mb: PositiveFloat = 512
    """The bodies that a worker holds at once. Past it, a request gets a 503 and `Retry-After`."""
    timeouts: Timeouts = Timeouts()
    routes: dict[str, RouteOptions] = Field(default_factory=dict)
    """Upstreams by model name or pattern. See providers.md."""
    models: dict[str, ModelOptions] = Field(default_factory=dict)
    """Facts by model name or pattern, such as `qwen*`."""
    modes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Modes of one's own, by id. See modes.md."""
    suggestions: tuple[Suggestion, ...] = ()
    """Rules for `X-Context-Suggested-Mode`. The first that holds wins."""
    core: dict[str, str] = Field(default_factory=dict)
    """Core items for everyone, as `name: text`."""
    providers: dict[str, ProviderOptions] = Field(default_factory=dict)
    """Context providers, by name. See context.md."""
    identity: IdentityOptions = IdentityOptions()
    memory: MemoryOptions = MemoryOptions()
    embeddings: EmbeddingsOptions | None = None
    """An OpenAI-compatible endpoint for recall to use, beside its offline ranking."""
    word_vectors: WordVectorOptions = WordVectorOptions()
    postgres_url: SecretStr | None = None
    """For durable data, in place of SQLite."""
    redis_url: SecretStr | None = None
    """For disposable data, in place of folders."""
    log_format: Literal["text", "json"] = "text"
    """`text` or `json`."""
    client_timeout: PositiveFloat = 60
    """Seconds for which a client may stall, sending its request or reading the answer."""
    drain_timeout: PositiveFloat = 120
    """Seconds that open requests get to finish, once the server is told to stop."""
    archive: ArchiveOptions = ArchiveOptions()
    cache: CacheOptions = CacheOptions()
    anchor: AnchorOptions = AnchorOptions()

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 2**20)

    @property
    def own_key(self) -> str:
        """The operator's key, which says whose data a command means."""
        configured = self.api_key.get_secret_value() if self.api_key else ""
        return configured or os.environ.get("OPENAI_API_KEY", "")

    @property
    def key(self) -> str:
        """The key for the upstream. A shell that also runs a client may hold a client key."""
        return "" if self.own_key.startswith(CLIENT_KEY_PREFIX) else self.own_key


def load_settings(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        variables = _variables()
    except SettingsError as error:
        raise ConfigError(f"CTXMODE_* variables: {error}") from None
    file = given.get("config") or variables.get("config")
    layers = {"CTXMODE_* variables": variables, "command line": given}
    if file:
        layers = {str(file): _read_file(Path(str(file))), **layers}

    values: dict[str, Any] = {}
    settings = Settings()
    for origin, layer in layers.items():
        values = overlay(values, layer)
        try:
            settings = Settings(**values)
        except ValidationError as error:
            raise ConfigError(f"{origin}: {describe(error)}") from None
    return settings


def _variables() -> dict[str, Any]:
    class Variables(Settings, BaseSettings):
        model_config = SettingsConfigDict(
            env_prefix="CTXMODE_", env_nested_delimiter="__", env_ignore_empty=True
        )

    # Only read here: each layer is validated in turn, so that an error can name the one at fault.
    return EnvSettingsSource(Variables)()


class _Loader(yaml.SafeLoader):
    """Plain YAML lets a repeated key replace the first, and reads the mode `off` as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if (name := str(key.value)) in seen:
                problem = f"`{name}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
            if name in ("mode", "extends") and value.value == "off":
                value.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _read_file(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _Loader) or {}
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{file}: {line}{error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{file}: not readable as text; save it as UTF-8") from None
    if not isinstance(values, dict):
        raise ConfigError(f"{file}: expected lines of `key: value`")
    # A section whose entries are all commented out reads as null.
    values = {str(key): value for key, value in values.items() if value is not None}
    _anchor_path(values, "data_dir", file)
    for key in ("folder", "cache_dir"):
        _anchor_path(values.get("word_vectors"), key, file)
    providers = values.get("providers")
    for provider in providers.values() if isinstance(providers, dict) else ():
        _anchor_path(provider, "path", file)
    return values


def _anchor_path(section: object, key: str, file: Path) -> None:
    """A relative path means the same wherever the command is run."""
    if isinstance(section, dict) and isinstance(section.get(key), str):
        section[key] = file.absolute().parent / Path(section[key]).expanduser()


def overlay(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """One layer of settings over another. Sections that both have are merged."""
    merged = base | top
    for key in base.keys() & top.keys():
        if isinstance(base[key], dict) and isinstance(top[key], dict):
            merged[key] = overlay(base[key], top[key])
    return merged
