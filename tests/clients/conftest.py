import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    reachable = {name for name, state in psutil.net_if_stats().items() if state.isup}
    assert reachable == {"lo"}, "These tests start others' programs. Use `make test-clients`."
