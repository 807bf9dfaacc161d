"""`ctxmode run` around a few lines of Python, with every upstream on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
import threading

from tests.support.proxy import COMMAND, run

_PRELUDE = """
import json, os, signal, sys, urllib.error, urllib.request

def post(url, body, **headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code

def chat(text="Hello", key="made-up", url=None, earlier=()):
    body = {"model": "gpt-5-mini", "messages": [*earlier, {"role": "user", "content": text}]}
    url = url or os.environ["OPENAI_BASE_URL"]
    return post(url + "/chat/completions", body, authorization="Bearer " + key)
"""


class StandIn:
    def __init__(self, folder, upstream):
        self.data_dir = folder / "data"
        self.variables = {
            "HOME": str(folder),
            "PYTHONPATH": os.pathsep.join(sys.path),
            "CTXMODE_DATA_DIR": str(self.data_dir),
            "OPENAI_BASE_URL": upstream.url,
            "ANTHROPIC_BASE_URL": upstream.url.replace("/v1", "/anthropic"),
        }

    def command(self, code, *options):
        program = _PRELUDE + textwrap.dedent(code)
        return [*COMMAND, "run", *options, "--", sys.executable, "-u", "-c", program]

    @contextlib.contextmanager
    def start(self, code, *options, **keywords):
        """In a session of its own, so that the terminal of whoever runs the tests plays no part."""
        keywords |= dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = self.command(code, *options)
        keywords.setdefault("preexec_fn", _heed_the_keyboard)
        with subprocess.Popen(
            command, env=self.variables, text=True, start_new_session=True, **keywords
        ) as running:
            # A run that hangs is ended, so that reading from it fails the test.
            watchdog = threading.Timer(120, os.killpg, (running.pid, signal.SIGKILL))
            watchdog.start()
            try:
                yield running
                running.wait()
            finally:
                watchdog.cancel()
                if running.poll() is None:
                    os.killpg(running.pid, signal.SIGKILL)

    def run(self, code, *options):
        command = self.command(code, *options)
        return subprocess.run(
            command, env=self.variables, capture_output=True, text=True, timeout=120
        )

    def records(self):
        return json.loads(run("log", "--json", "--data-dir", self.data_dir).stdout)[::-1]


def _heed_the_keyboard():
    """A shell has its background jobs ignore these, and the tests may be one."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
