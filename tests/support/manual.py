"""Reading the manual's examples, and running them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.proxy import environment

ROOT = Path(__file__).parents[2]
_USUAL_ADDRESS = "http://127.0.0.1:8484"


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def follow(page, proxy, folder):
    """Run all of a page's shell examples."""
    return run_shell("".join(blocks(page, "sh")), proxy, folder)


def run_shell(example, proxy, folder=ROOT):
    opening = f'set -euo pipefail\nctxmode() {{ "{sys.executable}" -m proxy "$@"; }}\n'
    return _run("bash", opening + example, proxy, folder)


def run_python(example, proxy):
    return _run(sys.executable, example, proxy, ROOT)


def _run(program, code, proxy, folder):
    """Against this proxy. Gives all that was printed."""
    variables = environment(
        CTXMODE_DATA_DIR=str(proxy.data_dir),
        CTXMODE_UPSTREAM=proxy.upstream.url,
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        no_proxy="*",
    )
    command = [program, "-c", code.replace(_USUAL_ADDRESS, proxy.url)]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return (done.stdout + done.stderr).decode()
