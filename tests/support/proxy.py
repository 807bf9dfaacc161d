"""The real `ctxmode` command, as a process on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import httpx
import openai
import yaml

from tests.support.messages import MODEL

KEY = "sk-test-0123456789abcdef"
_SETTINGS = ("CTXMODE_", "OPENAI_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
COMMAND = (sys.executable, "-m", "proxy")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**variables):
    """This process's environment, without any settings or keys of whoever runs the tests.

    The word vectors are off, so that no test downloads them by accident.
    """
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(_SETTINGS)}
    return kept | {"CTXMODE_WORD_VECTORS__ENABLED": "false"} | variables


def run(*arguments, env=None, input=None):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        env=environment(**(env or {})),
        input=input,
        timeout=120,
    )


def eventually(check, seconds=15):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


@dataclass
class Reply:
    response: httpx.Response
    forwarded: bytes | None
    """What reached the upstream, if anything did."""

    @property
    def status(self):
        return self.response.status_code

    @property
    def headers(self):
        return self.response.headers

    @property
    def id(self):
        return self.headers["x-context-id"]

    @property
    def error(self):
        return self.response.json()["error"]

    @property
    def sent(self):
        assert self.forwarded is not None, self.response.text
        return json.loads(self.forwarded)["messages"]


class Proxy:
    def __init__(self, upstream, folder, *options, config=None, env=None):
        self.upstream, self.options, self.env = upstream, options, env or {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir, self.log_file = folder / "data", folder / "log.txt"
        self.config_file = folder / "config.yaml"
        self.configure(config or {})
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.start()

    def configure(self, config):
        text = yaml.safe_dump({"upstream": self.upstream.url, **config}, allow_unicode=True)
        self.config_file.write_text(text, "utf-8")

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--port", str(self.port), *self._paths, *self.options],
                stdout=log,
                stderr=log,
                env=environment(**self.env),
                start_new_session=True,
            )
        eventually(self._healthy, 60)

    def _healthy(self):
        assert self.process.poll() is None, self.log
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200

    def stop(self, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait(30)

    def restart(self):
        self.stop(signal.SIGTERM)
        self.start()

    @property
    def _paths(self):
        return "--data-dir", str(self.data_dir), "--config", str(self.config_file)

    @property
    def log(self):
        return self.log_file.read_text("utf-8")

    def sdk(self, kind=openai.OpenAI, path="/v1", **context):
        return kind(
            base_url=self.url + path, api_key=KEY, max_retries=0, default_headers=_headers(context)
        )

    def post(self, body, path="/v1/chat/completions", key=KEY, headers=None, **context):
        """Each keyword becomes a header: `mode="lean"` sends `X-Context-Mode: lean`."""
        headers = {"authorization": f"Bearer {key}", **_headers(context), **(headers or {})}
        before = len(self.upstream.calls)
        response = self.http.post(path, content=body, headers=headers)
        new = self.upstream.calls[before:]
        return Reply(response, new[-1].body if new else None)

    def chat(self, messages, fields=None, **options):
        body = {"model": MODEL, "messages": messages, **(fields or {})}
        return self.post(json.dumps(body).encode(), **options)

    def run(self, *arguments, input=None):
        """Run a command on this proxy's data and config."""
        return run(*arguments, *self._paths, env={"OPENAI_API_KEY": KEY, **self.env}, input=input)

    def command(self, *arguments, input=None):
        """The output of a command that must succeed."""
        done = self.run(*arguments, input=input)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def record(self, name):
        """A record as `show --json` gives it, once its request has ended."""

        def ended():
            done = self.run("show", name, "--json")
            row = json.loads(done.stdout) if done.returncode == 0 else {"state": "open"}
            return row if row["state"] != "open" else None

        return eventually(ended)


def _headers(context):
    return {f"X-Context-{name.title()}": str(value) for name, value in context.items()}
