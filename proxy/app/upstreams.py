"""Builds the parts of the exchange that deal with upstreams."""

from pathlib import Path

from proxy.app.storage import Storage
from proxy.core.errors import BadRequest, ConfigError
from proxy.exchange.calling import Calls
from proxy.exchange.parsing import Parser
from proxy.exchange.planning import Planner
from proxy.exchange.recording import Recorder
from proxy.exchange.sending import Sender
from proxy.exchange.windows import Windows
from proxy.modes.catalog import Catalog
from proxy.settings import Settings
from proxy.upstream.models import Models
from proxy.upstream.routes import Routes
from proxy.upstream.translation import Translator
from proxy.upstream.transport import Transport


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


def parser_and_sender(
    settings: Settings,
    storage: Storage,
    transport: Transport,
    catalog: Catalog,
    planner: Planner,
    recorder: Recorder,
) -> tuple[Parser, Sender]:
    routes = Routes(settings.upstream, settings.routes)
    windows = Windows(storage.disposable("windows", 16 << 20), transport)
    calls = Calls(routes, transport, Translator(settings.timeouts), recorder)
    parser = Parser(catalog, settings.mode, load_models(settings), routes, windows)
    return parser, Sender(planner, calls, windows)
