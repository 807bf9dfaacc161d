"""The part of the settings that can change while the server runs: modes and what they use."""

from collections.abc import Mapping

from proxy.app.storage import Storage
from proxy.core.errors import BadRequest, ConfigError
from proxy.core.protocols import Source
from proxy.modes.catalog import Catalog
from proxy.settings import Settings
from proxy.sources.anchors.source import AnchorSource
from proxy.sources.anchors.store import AnchorStore
from proxy.sources.core_items import CoreItems
from proxy.sources.memory.past.source import PastSource
from proxy.sources.memory.source import MemorySource
from proxy.sources.providers.source import PROVIDERS, ProviderSource

RELOADED = ("modes", "suggestions", "core", "providers", "memory", "anchor")


def load_catalog(settings: Settings) -> Catalog:
    origin = str(settings.config or "settings")
    catalog = Catalog(settings.modes, list(settings.providers), origin)
    named = {f"suggestions.{n}.mode": rule.mode for n, rule in enumerate(settings.suggestions)}
    for key, names in {"mode": settings.mode, **named}.items():
        try:
            catalog.select(names)
        except BadRequest as error:
            raise ConfigError(f"{origin}: {key}: {error}") from None
    return catalog


def open_sources(
    settings: Settings, storage: Storage, earlier: Mapping[str, Source]
) -> dict[str, Source]:
    """A provider whose settings are as they were in `earlier` keeps what it has read."""
    database = storage.database
    sources: dict[str, Source] = {
        "memory": MemorySource(database, settings.memory),
        "remember": PastSource(database, settings.memory.keep_days),
        "core": CoreItems(database, settings.core),
        "anchor": AnchorSource(AnchorStore(database), settings.anchor),
    }
    for name, options in settings.providers.items():
        source = earlier.get(name)
        if not isinstance(source, ProviderSource) or source.options != options:
            try:
                source = ProviderSource(name, options, storage.disposable(PROVIDERS))
            except ValueError as error:
                raise ConfigError(f"{settings.config}: providers.{name}: {error}") from None
        sources[name] = source
    return sources
