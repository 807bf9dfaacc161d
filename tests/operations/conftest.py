import pytest

from proxy.app.storage import Storage
from proxy.settings import Settings
from tests.support.services import Postgres, Redis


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
