import pytest
from hypothesis import HealthCheck, settings

from tests.support.proxy import Proxy
from tests.support.upstream import Upstream

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _server():
    server = Upstream()
    yield server
    server.stop()


@pytest.fixture
def upstream(_server):
    _server.reset()
    return _server


@pytest.fixture(scope="session")
def _shared_proxy(_server, tmp_path_factory):
    proxy = Proxy(_server, tmp_path_factory.mktemp("shared"))
    yield proxy
    proxy.stop()


@pytest.fixture
def proxy(_shared_proxy, upstream):
    """A proxy with default settings. Tests share it, and its archive."""
    return _shared_proxy


@pytest.fixture
def start_proxy(upstream, tmp_path_factory):
    """Starts a proxy for this test alone: `start_proxy("--workers", "2", config={...})`."""
    started = []

    def start(*options, **keywords):
        started.append(Proxy(upstream, tmp_path_factory.mktemp("proxy"), *options, **keywords))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()
