"""Starting each contestant on loopback, with its network features off."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed.workloads import MODEL
from proxy.models.table import litellm_folder

KEY = "sk-benchmark-0123456789abcdef"
PEERS = {"litellm": "litellm[proxy]", "headroom": "headroom-ai[proxy]"}
_OFFLINE = {
    **dict.fromkeys(["DO_NOT_TRACK", "HF_HUB_OFFLINE", "HEADROOM_OFFLINE"], "1"),
    **dict.fromkeys(["HEADROOM_BEACON", "HEADROOM_UPDATE_CHECK"], "off"),
    "HEADROOM_SKIP_UPSTREAM_CHECK": "1",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_TELEMETRY_DISABLED": "true",
    **{
        f"LITELLM_LOCAL_{name}": "True"
        for name in (
            "MODEL_COST_MAP",
            "BLOG_POSTS",
            "ANTHROPIC_BETA_HEADERS",
            "AUTOROUTER_PRESETS",
            "POLICY_TEMPLATES",
        )
    },
    "TIKTOKEN_CACHE_DIR": str(litellm_folder() / "litellm_core_utils/tokenizers"),
}
_HEALTH = {"litellm": "health/liveliness", "headroom": "livez"}


def install(peer, folder):
    """Each peer has an environment of its own. Gives its version."""
    python = folder / peer / "bin/python"
    if not (folder / peer / "bin" / peer).exists():
        subprocess.run([sys.executable, "-m", "venv", folder / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEERS[peer]], check=True)
    ask = f"import importlib.metadata as m; print(m.version({PEERS[peer].partition('[')[0]!r}))"
    return subprocess.check_output([python, "-c", ask], text=True).strip()


@dataclass
class Server:
    url: str
    process: psutil.Process
    start_up: float

    @property
    def _family(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self):
        """Of all its threads and processes. Linux's finer clock, as ticks are 10 ms long."""
        # The id of another process's CPU clock, as clock_getcpuclockid(3) makes it.
        return sum(time.clock_gettime(~each.pid << 3 | 2) for each in self._family)

    def megabytes(self):
        return sum(each.memory_info().rss for each in self._family) / 2**20


def _command(name, port, upstream, scratch, peers):
    if name in ("upstream", "relay"):
        return [sys.executable, "-m", f"benchmarks.speed.{name}", port, upstream]
    if name == "ctxmode":
        options = ["--port", port, "--upstream", upstream, "--data-dir", scratch / "data"]
        return [sys.executable, "-m", "proxy", "serve", *options]
    program, address = peers / name / "bin" / name, ["--host", "127.0.0.1", "--port", port]
    if name == "litellm":
        route = {"model": f"openai/{MODEL}", "api_base": upstream, "api_key": KEY}
        models = [{"model_name": MODEL, "litellm_params": route}]
        config = scratch / "litellm.yaml"
        config.write_text(
            json.dumps({"model_list": models, "general_settings": {"master_key": KEY}})
        )
        return [program, "--config", config, *address]
    off = ["--no-cache", "--no-telemetry", "--no-subscription-tracking", "--no-rate-limit"]
    vendors = ("openai", "anthropic", "gemini", "cloudcode", "vertex")
    urls = [f"--{vendor}-api-url={upstream.removesuffix('/v1')}" for vendor in vendors]
    return [program, "proxy", *address, "--mode", "token", *off, *urls]


@contextlib.contextmanager
def running(name, upstream="", peers=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w+") as log:
        command = _command(name, port, upstream, Path(folder), peers)
        environment = os.environ | _OFFLINE | {"HEADROOM_WORKSPACE_DIR": folder}
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            while not _answers(f"http://127.0.0.1:{port}/{_HEALTH.get(name, 'healthz')}"):
                if process.poll() is not None or time.perf_counter() - started > 120:
                    log.seek(0)
                    sys.exit(f"{name} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.01)
            url = f"http://127.0.0.1:{port}/v1"
            yield Server(url, psutil.Process(process.pid), time.perf_counter() - started)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answers(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(url, timeout=5):
        return True
    return False
