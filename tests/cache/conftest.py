import pytest

from tests.support.cache import asker


@pytest.fixture
def ask(proxy):
    return asker(proxy)
