"""The manual says what the code does."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from proxy.core import errors
from proxy.modes.mode import Mode
from scripts.reference import PAGES
from tests.support.messages import small_talk, user, whole_text
from tests.support.planning import builtin_modes, planned
from tests.support.proxy import environment

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def follow(page, proxy, folder):
    """Run a page's shell examples against this proxy, and give what they print."""
    script = f'set -euo pipefail\nctxmode() {{ "{sys.executable}" -m proxy "$@"; }}\n'
    script += "".join(blocks(page, "sh")).replace("http://127.0.0.1:8484", proxy.url)
    settings = {"CTXMODE_DATA_DIR": str(proxy.data_dir), "CTXMODE_UPSTREAM": proxy.upstream.url}
    variables = environment(no_proxy="*", **settings)
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize("page", PAGES)
def test_the_references_are_as_make_docs_writes_them(page):
    assert read(f"docs/{page}") == PAGES[page]()


def test_the_headers_and_error_codes_listed_are_those_in_the_code():
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("proxy/**/*.py"))
    used = set(re.findall(r'"(x-context-[a-z-]+)"', source))
    used |= {f"x-context-{name}" for name in re.findall(r'scope_name\("(\w+)"', source)}
    page = read("docs/headers.md")
    assert {name.lower() for name in re.findall(r"^\| `(X-Context-[\w-]+)`", page, re.M)} == used

    kinds = [kind for kind in vars(errors).values() if hasattr(kind, "code")]
    listed = re.findall(r"^\| (\d+) \| `(\w+)`", page, re.M)
    assert listed
    assert set(listed) <= {(str(kind.status), kind.code) for kind in kinds}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_readme_names_every_mode_and_page():
    readme = read("README.md")
    assert [name for name in builtin_modes() if f"`{name}`" not in readme] == []
    assert [page.name for page in MANUAL[1:] if f"docs/{page.name}" not in readme] == []


def test_the_readme_example(proxy):
    [example] = blocks("README.md", "python")
    code = example.replace("http://127.0.0.1:8484", proxy.url)
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment(no_proxy="*"))
    assert b"I was given" in printed
    assert "4471" in json.dumps(proxy.record("last")["sent"])


def test_the_memory_guide(start_proxy, tmp_path):
    printed = follow("docs/memory.md", start_proxy(), tmp_path)
    assert re.search(
        r"<profile>\n.*\n\[.*\]\nuser: I am Ann, and I am allergic to cashews.", printed
    )
    assert "api, pinned  On the Gold plan" in printed
    assert "2 records, 1 facts, 2 remembered conversations" in printed


def test_the_folder_guide(start_proxy):
    printed = follow("docs/context.md", start_proxy(), ROOT)
    assert all(text in printed for text in ("Be warm and brief.", "Skylark", "within 45 days"))
    assert blocks("docs/context.md", "text")[0].splitlines()[0] in printed
    assert "| Heron | grey | 55 | 0 |" in printed.rpartition("<reference>")[2]


def test_the_archive_guide(start_proxy, tmp_path):
    proxy = start_proxy()
    reply = proxy.chat([user("We chose PostgreSQL.")], mode="window", user="ann")
    proxy.record(reply.id)
    assert follow("docs/archive.md", proxy, tmp_path).count(reply.id) >= 4
    assert len(list(tmp_path.glob("prompts/*"))) == 1


def test_the_example_step():
    defined = {}
    exec(blocks("docs/architecture.md", "python")[0], defined)
    mode = Mode.model_construct(id="mine", steps=(defined["SignOff"](),))
    sent = planned([*small_talk(1), user("Help.")], mode).sent
    assert whole_text(sent).endswith("End with the ticket number.\n\nHelp.")
