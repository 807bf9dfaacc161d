"""The default size of a worker's caches."""

import pytest

from proxy.server.memory import default_scale

LIMIT = str(800 << 20)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": LIMIT}),
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": LIMIT}),
        ("5:cpu:/\n4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": LIMIT}),
    ],
)
def test_workers_share_a_quarter_of_their_container(tmp_path, groups, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert [default_scale(workers, tmp_path) for workers in (1, 2, 100)] == [1, 0.5, 0.25]


def test_outside_a_container_the_machine_decides(tmp_path):
    assert 1 < default_scale(1, tmp_path) <= 40
