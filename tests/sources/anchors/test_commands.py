"""Building an anchor and rewriting a file, from the command line."""

import json
import re
import shlex
import sys
from pathlib import Path

from proxy.sources.anchors.anchor import Anchor
from proxy.sources.anchors.building import Corpus
from tests.support.manual import blocks
from tests.support.messages import prose, user, whole_text

GUIDE = "docs/anchor.md"
STORY = [f"That day Mara Voss saw the {prose(8, n)} near Eldham." for n in range(12)]


def test_the_guide(proxy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples.txt").write_text("\n\n".join(STORY))
    Path("book.txt").write_text("\n\n".join(f"{prose(900, n)} Now log in." for n in range(3)))
    Path("manual/setup").mkdir(parents=True)
    Path("manual/setup/start.md").write_text("# Start\n\n```sh\nmake\n```\n")
    Path("terms.csv").write_text(blocks(GUIDE, "csv")[0], "utf-8")
    lines = "".join(blocks(GUIDE, "sh")).splitlines()
    shown = "".join(proxy.command(*shlex.split(line)[1:]) for line in lines)
    assert len(re.findall("^I was given", Path("book.rewritten.txt").read_text("utf-8"), re.M)) == 3
    assert Path("plain/setup/start.md").read_text("utf-8").endswith("\n\n```sh\nmake\n```\n")
    assert "does not render “log in” as “sign in”" in shown
    assert '+anchor.glossary: {"source":"Mara Voss"}' in shown
    assert "is at version 5." in shown
    assert Anchor.from_json(blocks(GUIDE, "json")[0]).rules.banned == ("delve",)


def test_build_filters_samples_and_keeps_approved_terms(proxy, upstream, model, task, tmp_path):
    junk = [STORY[0].upper(), "It wasnâ€™t Mara.", "锟斤拷锟斤拷。", "%%% 0x1f ### 12 {}"]
    (tmp_path / "a.txt").write_text("\n\n".join(STORY + junk), "utf-16")
    (tmp_path / "a.csv").write_text("Eldham,埃尔德姆", "utf-8")
    proxy.command("anchor", "import", task, tmp_path / "a.csv")
    model.notes = "Plain and calm."
    shown = proxy.command("anchor", "build", task, tmp_path / "a.txt")
    assert "12 used, 1 duplicate, 3 garbled" in shown
    built = json.loads(proxy.command("anchor", "show", task, "--json"))["anchor"]
    assert built["digest"] == "Plain and calm."
    assert len(built["samples"]) == 5 and set(built["samples"]) < set(STORY)
    assert built["glossary"] == [
        {"source": "Eldham", "target": "埃尔德姆"},
        {"source": "Mara Voss", "approved": False},
    ]
    assert [call.purpose for call in upstream.side_calls] == ["digest"]


def test_chinese_with_a_paragraph_a_line():
    lines = [
        "萧炎走进云岚宗，天已经黑了。",
        "众人望向萧炎，云岚宗已经乱了。",
        "云岚宗外，萧炎已经等候多时。",
    ]
    style = Corpus.of(["\r\n".join(f"\u3000\u3000{line}" for line in lines)]).style("")
    assert list(style.samples) == lines
    assert {term.source for term in style.glossary} == {"萧炎", "云岚宗"}


def test_build_takes_names_and_leaves_everyday_chinese(proxy, upstream, model, task, tmp_path):
    lines = [
        "即使天色已晚，萧炎心里很清楚，云岚宗犹豫不得。「好的」，药老缓缓说道。",
        "云岚宗忽然沉默，即使药老看得清楚，萧炎仍旧犹豫。「好的」，他缓缓说道，然后看向远方。",
        "药老犹豫许久，忽然看向萧炎。即使云岚宗沉默，道理同样清楚。",
        "众人看向云岚宗，缓缓说道：萧炎沉默许久，药老忽然离去，许久未归。",
    ]
    (tmp_path / "a.txt").write_text("\n".join(lines), "gbk")
    proxy.command("anchor", "build", task, tmp_path / "a.txt")
    built = json.loads(proxy.command("anchor", "show", task, "--json"))["anchor"]["glossary"]
    assert {term["source"] for term in built} == {"萧炎", "云岚宗", "药老"}
    sent = proxy.chat([user("萧炎来了。")], mode="anchor", task=task).sent
    assert "\n萧炎: choose a rendering\n" in whole_text(sent)


def test_a_broken_edit_is_kept_and_not_saved(proxy, task, tmp_path, monkeypatch):
    def edit(text):
        write = f"import sys; open(sys.argv[1], 'w').write({text!r})"
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", write]))
        return proxy.run("anchor", "edit", task)

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert edit('{"global": ').returncode == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"global": ']
    assert b"version 1." in edit('{"global": {"task": "Shorten."}}').stdout


def test_an_export_replaces_no_file_and_a_task_is_not_named_as_a_route(proxy, task, tmp_path):
    (file := tmp_path / "terms.csv").write_text("a,b")
    proxy.command("anchor", "import", task, file)
    assert b"--force" in proxy.run("anchor", "export", task, file).stderr
    assert b"cannot end in" in proxy.run("anchor", "edit", "a/diff", "--ban", "x").stderr
