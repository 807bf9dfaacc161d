"""A real llama.cpp server with a small window. `make test-live` prepares it."""

import contextlib
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import pytest

from tests.support.proxy import Proxy, eventually, free_port

PREPARED = Path(__file__).parents[2] / ".live"


@dataclass
class Llama:
    url: str
    window: int = 2048
    calls: list = field(default_factory=list)
    """Always empty: a real server keeps no list."""


@pytest.fixture(scope="session")
def llama():
    port = free_port()
    server = Llama(f"http://127.0.0.1:{port}/v1")
    program = os.environ.get("LLAMA_SERVER", PREPARED / "llama/bin/llama-server")
    model = os.environ.get("LLAMA_MODEL", PREPARED / "model.gguf")
    options = f"--host 127.0.0.1 --port {port} -c {server.window} -np 1 -t 1 --offline".split()
    # So small a model rambles until it is cut off, unless it is held to one short line.
    options += ["--temp", "0", "--repeat-penalty", "1.1", "--grammar", r"root ::= [^\n]{1,120}"]

    def ready():
        assert process.poll() is None, "llama-server did not start"
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{server.url}/models", trust_env=False).status_code == 200

    with subprocess.Popen([program, "-m", model, *options], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(ready, 120)
            yield server
        finally:
            process.kill()


@pytest.fixture
def start_live_proxy(llama, tmp_path_factory):
    """Like `start_proxy`, in front of the real server."""
    with contextlib.ExitStack() as running:

        def start(*options, **keywords):
            proxy = Proxy(llama, tmp_path_factory.mktemp("live"), *options, **keywords)
            proxy.http.timeout = 600
            running.callback(proxy.stop)
            return proxy

        yield start
