import contextlib

import pytest

from proxy.stores.disk import DiskStore


@pytest.fixture
def store(tmp_path_factory):
    with contextlib.closing(DiskStore(tmp_path_factory.mktemp("store"), 1 << 24)) as opened:
        yield opened
