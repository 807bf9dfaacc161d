"""Real PostgreSQL and Redis servers, on loopback and in temporary folders."""

import contextlib
import importlib.util
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.proxy import eventually, free_port


def program(name, module=None):
    """The path of a program. Without it, or the package `module`, a test skips, or fails in CI."""
    # Debian keeps PostgreSQL's programs off the path.
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default="")
    if not found or (module and not importlib.util.find_spec(module)):
        absent = f"needs the program `{name}`" + (f" and the package `{module}`" if module else "")
        pytest.fail(absent) if os.environ.get("CI") else pytest.skip(absent)
    return str(found)


class _Service:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="ctxmode-test-"))
        # PostgreSQL refuses to run as root.
        self._as = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._as["user"] = "nobody"

    def start(self):
        self.process = subprocess.Popen(self._command, **self._as)
        eventually(self._answers, 30)

    def stop(self):
        self.process.send_signal(self._stop_signal)
        self.process.wait(30)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(_Service):
    _stop_signal = signal.SIGINT

    def __init__(self):
        initdb = program("initdb", "psycopg")
        super().__init__()
        options = ["-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *options], check=True, **self._as)
        server = Path(initdb).resolve().with_name("postgres")
        self._command = [
            server,
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-F",
            "-k",
            "",
        ]
        self._url = f"postgresql://test:hunter2@127.0.0.1:{self.port}/postgres"
        self._numbers = itertools.count()
        self.start()

    def new_url(self):
        """An empty schema, which is quicker to make than a database."""
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"

    def _answers(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url):
            return True


class Redis(_Service):
    _stop_signal = signal.SIGKILL

    def __init__(self):
        server = program("redis-server", "redis")
        super().__init__()
        self._command = [server, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._command += ["--databases", "1000"]
        self._numbers = itertools.count()
        self.start()

    def new_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def _answers(self):
        import redis

        url = f"redis://127.0.0.1:{self.port}"
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
            return client.ping()
