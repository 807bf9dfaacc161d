"""Each way in works as the README has it, in English and in Chinese."""

import re

import openai
import pytest

from tests.support.manual import ROOT, blocks, read, run_python, run_shell
from tests.support.messages import user
from tests.support.planning import builtin_modes


@pytest.fixture(params=["README.md", "README.zh.md"])
def readme(request):
    return request.param


def test_from_an_sdk_and_looking_back(readme, start_proxy):
    proxy, [example] = start_proxy(), blocks(readme, "python")
    assert run_python(example, proxy) == blocks(readme, "text")[0]
    assert "4471" in blocks(readme, "text")[0]

    proxy.record("last")
    printed = run_shell(blocks(readme, "sh")[3], proxy)
    assert (
        "== Prompt sent ==" in printed
        and "brought back in the recall" in printed.rpartition("== ")[2]
    )


def test_around_a_program(readme, proxy):
    assert run_shell(blocks(readme, "sh")[2], proxy) == "".join(blocks(readme, "text"))


def test_from_a_front_end(readme, proxy):
    [path] = re.findall(r"\| `http://127.0.0.1:8484(\S+)` \|", read(readme))
    client = openai.OpenAI(base_url=proxy.url + path, api_key="none")
    stream = client.chat.completions.create(model="echo", messages=[user("Hello")], stream=True)
    assert stream.response.headers["x-context-mode"] == "auto"
    pieces = [chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices]
    assert "".join(pieces).startswith("I was given")


def test_both_have_the_same_commands_and_figures():
    def commands(page):
        return re.sub(r" *#.*|_zh", "", "".join(blocks(page, "sh")))

    def figures(page):
        return sorted(re.findall(r"[\d.]+%|\b0\.\d+|\d+ MB", read(page)))

    assert commands("README.zh.md") == commands("README.md")
    assert figures("README.zh.md") == figures("README.md")


def test_it_names_every_mode(readme):
    assert [name for name in builtin_modes() if f"| `{name}` |" not in read(readme)] == []


def test_it_names_every_page():
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*.md")]
    assert [page for page in pages if page not in read("README.md")] == []
