"""A short use of the product that leaves something in every table, and ways to read it back.

Before a release that changes a stored format, keep a copy of the last one for the tests:

    python -m tests.stores.tour tests/stores/formats/VERSION
"""

import contextlib
import json
import os
import signal
import sqlite3
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

from proxy.archive.search.index import ensure_index
from proxy.archive.search.spans import SIZES
from proxy.cli.main import main
from tests.support.archive import storage_of
from tests.support.messages import small_talk, user
from tests.support.proxy import Proxy, environment, eventually
from tests.support.upstream import Upstream, completion

CONFIG = {"modes": {"kept": {"extends": "window", "retention": "persistent"}}}
READINGS = [
    "log",
    "export --user ann",
    "keys list",
    "memory list --user ann",
    "memory conversations --user ann",
    "core list",
    "session show trip",
    "anchor show book",
    "anchor report book",
]


def command(line, *paths):
    """A command's output. It runs in this process, which is far quicker than starting one."""
    others = dict.fromkeys(os.environ.keys() - environment().keys())
    done = CliRunner().invoke(main, [*line.split(), *map(str, paths)], env=others)
    assert done.exit_code == 0, (line, done.output, done.exception)
    return done.stdout


def take(proxy):
    """Use a proxy that has `CONFIG`, and give the client key that it now takes."""

    async def respond(call):
        return completion("A cat sleeps.\nTom => 汤姆" if call.purpose else "汤姆 sleeps, a delve.")

    proxy.upstream.respond = respond
    paths = "--data-dir", proxy.data_dir, "--config", proxy.config_file
    key = command("keys add support --rate 600", *paths).strip()
    command("memory add 我对花生过敏 --user ann --pin", *paths)
    command("forget --user nobody --yes", *paths)
    command("core add rules Brevity.", *paths)
    command("anchor edit book --instruction Translate. --ban delve", *paths)
    for messages, context in [
        ([user("Remember that I live in Oslo.")], {"mode": "deep", "user": "ann"}),
        ([*small_talk(9, 6), user("And now?")], {"mode": "window", "turns": 2, "user": "ann"}),
        ([user("I keep bees.")], {"mode": "auto, remember", "user": "ann"}),
        ([user("Plan my trip.")], {"mode": "kept", "session": "trip"}),
        ([user("Tom sleeps.")], {"mode": "anchor", "task": "book"}),
    ]:
        assert proxy.chat(messages, key=key, **context).status == 200
    eventually(lambda: json.loads(command("log --state open --json", *paths)) == [])
    with storage_of(proxy) as storage:
        storage.archive.link()
        ensure_index(storage.database, range(SIZES[-1]))
    return key


def read_back(*paths):
    def read(line):
        if line.startswith("export"):
            return [json.loads(row) for row in command(line, *paths).splitlines()]
        return json.loads(command(f"{line} --json", *paths))

    return {line: read(line) for line in READINGS}


def save(stem):
    upstream = Upstream()
    with tempfile.TemporaryDirectory() as folder:
        proxy = Proxy(upstream, Path(folder), config=CONFIG)
        try:
            take(proxy)
        finally:
            proxy.stop(signal.SIGTERM)
        with contextlib.closing(sqlite3.connect(proxy.data_dir / "ctxmode.db")) as database:
            Path(f"{stem}.sql").write_text("\n".join(database.iterdump()) + "\n", "utf-8")
        readings = json.dumps(read_back("--data-dir", proxy.data_dir), ensure_ascii=False)
        Path(f"{stem}.json").write_text(readings + "\n", "utf-8")
    upstream.stop()


if __name__ == "__main__":
    save(sys.argv[1])
