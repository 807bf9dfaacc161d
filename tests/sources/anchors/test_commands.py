"""Building an anchor and rewriting a file, from the command line."""

import json
import re
import shlex
import sys
from pathlib import Path

from aiohttp import web

from proxy.sources.anchors.anchor import Anchor
from proxy.sources.anchors.building import Corpus
from tests.support.messages import prose, user, whole_text
from tests.support.upstream import completion

GUIDE = (Path(__file__).parents[3] / "docs/anchor.md").read_text("utf-8")
STORY = [f"That day Mara Voss saw the {prose(8, n)} near Eldham." for n in range(12)]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.S)


def test_the_guide(proxy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples.txt").write_text("\n\n".join(STORY))
    Path("book.txt").write_text("\n\n".join(f"{prose(900, n)} Now log in." for n in range(3)))
    Path("terms.csv").write_text(blocks("csv")[0], "utf-8")
    lines = "".join(blocks("sh")).splitlines()
    shown = "".join(proxy.command(*shlex.split(line)[1:]) for line in lines)
    assert Path("book.rewritten.txt").read_text("utf-8").count("I was given") == 3
    assert "does not render “log in” as “sign in”" in shown
    assert '+anchor.glossary: {"source":"Mara Voss"}' in shown
    assert shown.endswith("version 5.\n")
    assert Anchor.from_json(blocks("json")[0]).rules.banned == ("delve",)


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


def test_rewrite_keeps_no_reasoning_and_no_work_for_another_instruction(
    proxy, model, task, tmp_path
):
    first, second = (f"{prose(60, n)}." for n in (0, 1))
    (book := tmp_path / "book.md").write_text(f"{first}\n\n{second}")
    rewrite = ("rewrite", book, "--task", task, "--segment-tokens", "90")
    proxy.command("anchor", "edit", task, "--instruction", "Shout.")
    model.write = lambda text: text.upper() if text == first else "<think>Let me see"
    assert b"Segment 2 of 2" in proxy.run(*rewrite).stderr

    proxy.command("anchor", "edit", task, "--instruction", "Copy.")
    model.write = lambda text: f"<think>Easy.</think>\n{text}"
    proxy.command(*rewrite)
    assert (tmp_path / "book.rewritten.md").read_text() == book.read_text()
    assert b"--force" in proxy.run("anchor", "export", task, book).stderr
    assert b"cannot end in" in proxy.run("anchor", "edit", "a/diff", "--ban", "x").stderr


def test_rewrite_resumes_and_pays_for_no_segment_twice(proxy, upstream, model, task, tmp_path):
    paragraphs = [f"{prose(60, n)}." for n in (0, 1, 1, 2, 3)]
    book, output = tmp_path / "book.md", tmp_path / "book.rewritten.md"
    book.write_bytes("\r\n\r\n".join(paragraphs).encode() + b"\r\n")
    rewrite = ("rewrite", book, "--task", task, "--segment-tokens", "90")
    assert b"has no anchor" in proxy.run(*rewrite).stderr
    proxy.command("anchor", "edit", task, "--instruction", "Shout.")

    model.write = lambda text: completion("HA", "length") if text == paragraphs[3] else text.upper()
    stopped = proxy.run(*rewrite)
    assert stopped.returncode == 1 and b"Segment 4 of 5" in stopped.stderr and not output.exists()
    with (tmp_path / "book.rewritten.md.progress").open("ab") as progress:
        progress.write(b'{"task": "torn')

    upstream.calls.clear()
    model.write = lambda text: text.upper() if upstream.calls[1:] else web.Response(status=429)
    assert "Segments: 5, flagged: 0" in proxy.command(*rewrite)
    assert output.read_bytes() == book.read_bytes().upper()
    assert len(upstream.calls) == 3
    assert "segment 4 of 5.\nSegment 3 ended" in whole_text(upstream.calls[1].json["messages"])
    assert sorted(tmp_path.iterdir()) == [book, output]
    assert b"--force" in proxy.run(*rewrite).stderr
