"""Models and routes, as the settings have them."""

from pathlib import Path

from proxy.core.errors import BadRequest, ConfigError
from proxy.models.table import Models
from proxy.modes.catalog import Catalog
from proxy.settings import Settings
from proxy.upstream.routes import Routes


def load_models(settings: Settings) -> Models:
    folder = settings.config.parent if settings.config else Path()
    return Models(settings.models, settings.routes, folder)


def check_upstreams(settings: Settings, catalog: Catalog) -> None:
    """Find at start-up what would otherwise fail a request."""
    load_models(settings)
    for pattern, route in Routes(settings.upstream, settings.routes).configured.items():
        try:
            catalog.select(route.options.mode)
            route.check_key()
        except (BadRequest, ConfigError) as error:
            raise ConfigError(f"routes.{pattern}: {error}") from None
