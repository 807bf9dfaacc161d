"""The manual says what the code does."""

import re

import pytest
import yaml

from proxy.core import errors
from proxy.modes.catalog import Catalog
from proxy.modes.mode import Mode
from scripts.reference import PAGES
from tests.support.manual import ROOT, blocks, follow, read, run_python
from tests.support.messages import small_talk, user, whole_text
from tests.support.planning import planned

MANUAL = sorted(ROOT.glob("docs/*.md"))
READMES = sorted(ROOT.glob("README*.md"))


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


@pytest.mark.parametrize("page", READMES + MANUAL, ids=lambda page: page.name)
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


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_a_page_opens_with_a_command(page):
    assert re.search(r"^```(sh|python)$", "\n".join(read(page).splitlines()[:20]), re.M)


@pytest.mark.parametrize("page", ["auto.md", "budget.md", "documents.md"])
def test_a_pages_python_example_shows_its_result(page, proxy):
    printed = run_python(blocks(f"docs/{page}", "python")[0], proxy)
    assert {"auto.md": "Hello.", "budget.md": "Rex"}.get(page, "endpoint fails") in printed


def test_the_modes_in_the_guide_are_valid():
    for example in blocks("docs/modes.md", "yaml"):
        modes = yaml.safe_load(example)["modes"]
        assert modes.keys() <= Catalog(modes).modes.keys()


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
