import pytest
from hypothesis import HealthCheck
from hypothesis import settings as profiles

from proxy.app.storage import Storage
from proxy.settings import Settings
from tests.support.proxy import Proxy
from tests.support.services import Postgres, Redis
from tests.support.upstream import Upstream

profiles.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
profiles.load_profile("seeded")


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


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def redis():
    server = Redis()
    yield server
    server.remove()


@pytest.fixture
def cluster(postgres, redis):
    """The settings that nodes share."""
    return {"postgres_url": postgres.new_url(), "redis_url": redis.new_url()}


@pytest.fixture(params=["local", "cluster"])
def settings(request, tmp_path):
    """Empty stores on each pair of backends: SQLite with diskcache, PostgreSQL with Redis."""
    shared = request.getfixturevalue("cluster") if request.param == "cluster" else {}
    return Settings(data_dir=tmp_path / "data", **shared)


@pytest.fixture
def storage(settings):
    with Storage(settings) as opened:
        yield opened
