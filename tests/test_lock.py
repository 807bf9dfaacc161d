"""The lock file that the image is built from agrees with pyproject.toml."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOCK = (ROOT / "requirements.lock").read_text("utf-8")
ENTRIES = re.findall(r"^[^#\s].*", LOCK.replace("\\\n", ""), re.MULTILINE)
IMAGE_PYTHON = re.findall(r"FROM python:([\d.]+)", (ROOT / "Dockerfile").read_text("utf-8"))[0]


def applicable(lines, python):
    """The requirements that apply to this Python on Linux."""
    system = {"sys_platform": "linux", "python_version": python}
    system["python_full_version"] = f"{python}.0"
    requirements = map(Requirement, lines)
    return [each for each in requirements if not each.marker or each.marker.evaluate(system)]


@pytest.mark.parametrize("python", [IMAGE_PYTHON, "3.15"])
def test_every_requirement_is_pinned_to_a_version_that_it_allows(python):
    pins = applicable((entry.partition("--hash")[0] for entry in ENTRIES), python)
    pinned = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    needed = [
        *declared["build-system"]["requires"],
        *declared["project"]["dependencies"],
        *declared["project"]["optional-dependencies"]["cluster"],
    ]
    for each in applicable(needed, python):
        version = pinned.get(canonicalize_name(each.name))
        assert version and version in each.specifier, f"{each} is not met. Run: make lock"


def test_every_entry_has_a_hash_and_none_names_a_host():
    assert ENTRIES and all(re.match(r"[\w-]+==.* --hash=sha256:", entry) for entry in ENTRIES)
    assert "://" not in LOCK
