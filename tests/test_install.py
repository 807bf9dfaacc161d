"""A wheel holds all that the server needs, and starting it needs neither checkout nor network."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

OFFLINE_START = """
import asyncio, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"it tried to reach {arguments}")

sys.addaudithook(refuse)
import proxy.server.application
from proxy.cli.main import main

main(["demo", "--data-dir", "data"], standalone_mode=False)
assert "litellm" not in sys.modules
print(proxy.__file__)
"""


def test_the_wheel_runs_by_itself_and_offline(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory"]
    subprocess.run([*build, tmp_path], cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        packed = set(wheel.namelist())
    sources = [file for file in ROOT.glob("proxy/**/*.*") if "__pycache__" not in file.parts]
    assert {file.relative_to(ROOT).as_posix() for file in sources} <= packed

    printed = subprocess.check_output(
        [sys.executable, "-c", OFFLINE_START], cwd=tmp_path, text=True
    )
    assert "budget" in printed
    assert printed.strip().endswith(str(tmp_path / "proxy/__init__.py"))
