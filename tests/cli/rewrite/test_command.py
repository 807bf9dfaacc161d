"""`ctxmode rewrite`, against a model server on loopback."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.messages import prose, text_of, tokens, whole_text
from tests.support.proxy import KEY, run
from tests.support.upstream import completion

PARAGRAPHS = [f"{prose(59, n)}." for n in range(5)]
BOOK = "\n\n".join(PARAGRAPHS) + "\n"
REFUSAL = "I'm sorry, but I can't help with that."


def segment_of(call):
    return text_of(call.json["messages"][-1]).rpartition(">\n\n")[2]


class Desk:
    """A folder, a task and a model. Set `write` to a function from a segment to its answer."""

    def __init__(self, upstream):
        self.upstream, self.write = upstream, str.upper
        upstream.respond = self.respond

    async def respond(self, call):
        written = "A summary." if call.purpose else self.write(segment_of(call))
        return completion(written) if isinstance(written, str) else written

    def run(self, *arguments):
        settings = {"CTXMODE_UPSTREAM": self.upstream.url, "CTXMODE_DATA_DIR": ".data"}
        done = run(*arguments, env={"OPENAI_API_KEY": KEY, **settings}, input=b"")
        done.text = (done.stderr + done.stdout).decode()
        assert "Traceback" not in done.text
        return done

    def instruct(self, instruction, *options):
        assert not self.run(
            "anchor", "edit", "t", "--instruction", instruction, *options
        ).returncode

    def rewrite(self, *arguments, status=0):
        """What it prints."""
        self.upstream.calls.clear()
        self.upstream.side_calls.clear()
        done = self.run("rewrite", "--task", "t", "--segment-tokens", "90", *arguments)
        assert done.returncode == status, done.text
        return done.text

    @property
    def sent(self):
        return [segment_of(call) for call in self.upstream.calls]

    def prompt(self, number):
        return whole_text(self.upstream.calls[number].json["messages"])


@pytest.fixture
def desk(upstream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    desk = Desk(upstream)
    desk.instruct("Shout.")
    return desk


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def read(name):
    return Path(name).read_bytes().decode()


def files():
    return sorted(p.as_posix() for p in Path().rglob("*") if p.is_file() and p.parts[0] != ".data")


def test_a_retry_is_told_why_and_a_bad_answer_leaves_no_trace(desk, upstream):
    save("book.md", "\n\n".join(PARAGRAPHS[:2]))
    first = PARAGRAPHS[0].upper()
    answers = [f"Sure! Here is the text:\n\n{first}", "A stub.", f"```markdown\n{first}\n```"]
    desk.write = lambda text: answers.pop(0) if answers else f"<think>Easy.</think>{text.upper()}"
    assert "Segments: 2, flagged: 0" in desk.rewrite("book.md")
    assert read("book.rewritten.md") == read("book.md").upper()
    assert "because it adds a remark: “Sure! Here is the text:”" in desk.prompt(1)
    assert "of the input's length, not 50% to 200%" in desk.prompt(2)
    assert "rejected" not in desk.prompt(3) and len(upstream.side_calls) == 2
    assert files() == ["book.md", "book.rewritten.md"]
    assert "--force" in desk.rewrite("book.md", status=1)


def test_what_keeps_failing_is_kept_flagged_and_redone_alone(desk):
    save("book.md", BOOK)
    filtered = {"error": {"message": "Stopped by the content filter."}}
    bad = {
        PARAGRAPHS[1]: lambda: REFUSAL,
        PARAGRAPHS[2]: lambda: completion("HA", "length"),
        PARAGRAPHS[3]: lambda: web.json_response(filtered, status=400),
    }
    desk.write = lambda text: bad.get(text, text.upper)()
    shown = desk.rewrite("book.md", status=3)
    assert "book.md:3: kept the source text. The answer refuses" in shown
    assert "length limit" in shown and "content filter" in shown and "flagged: 3" in shown
    expected = [text if text in bad else text.upper() for text in PARAGRAPHS]
    assert read("book.rewritten.md") == "\n\n".join(expected) + "\n"
    assert len(desk.sent) == 9 and "sorry" not in desk.prompt(-1)
    assert "Segments: 5, flagged: 3" in desk.run("anchor", "report", "t").text

    # An edit of the source moves the finished segments, and they are still found.
    save("book.md", BOOK.replace(PARAGRAPHS[1], f"Mended. {PARAGRAPHS[1]}"))
    desk.write = str.upper
    assert "3 segments to do in 1 file, resuming with 2 done" in desk.rewrite("book.md")
    assert desk.sent == [f"Mended. {PARAGRAPHS[1]}", *PARAGRAPHS[2:4]]
    assert read("book.rewritten.md") == read("book.md").upper()
    assert "Segments: 5, flagged: 0" in desk.run("anchor", "report", "t").text


def test_a_flag_can_be_overruled_for_free_but_an_edit_is_never_lost(desk):
    save("a.md", "The fee is 250 dollars.")
    desk.write = lambda _: "The fee is rather high."
    assert "loses the figure “250” [figures]" in desk.rewrite("a.md", "--retries", "0", status=3)
    save("a.rewritten.md", "Mended by hand.")
    assert "has changed" in desk.rewrite("a.md", status=1)
    desk.rewrite("a.md", "--allow", "figures", "--force")
    assert not desk.sent and read("a.rewritten.md") == "The fee is rather high."


def test_a_translation_with_a_wrong_word_is_kept_and_flagged(desk):
    desk.instruct("翻译成英文。", "--ban", "delve")
    save("terms.csv", "序号,中文术语,英文译名\n1,云岚宗,Misty Cloud Sect")
    desk.run("anchor", "import", "t", "terms.csv")
    save("书.txt", "他在云岚宗住了30年。")
    answers = ["He lived at the Yunlan Sect for thirty years.", REFUSAL, REFUSAL]
    desk.write = lambda _: answers.pop(0)
    shown = desk.rewrite("书.txt", status=3)
    assert "checked as a translation" in shown and "kept the output" in shown
    assert read("书.rewritten.txt") == "He lived at the Yunlan Sect for thirty years."
    desk.write = lambda _: "He lived at the Misty Cloud Sect for thirty years."
    desk.rewrite("书.txt")
    assert "it does not render “云岚宗” as “Misty Cloud Sect”" in desk.prompt(0)


def test_a_task_may_shorten_on_purpose(desk):
    save("book.md", f"# In 1999\n\n{PARAGRAPHS[0]}")
    desk.write = lambda _: "Little happened that year."
    desk.rewrite("book.md", status=3)
    desk.instruct("Condense it.")
    assert "checked as a shortening" in desk.rewrite("book.md")
    assert len(desk.sent) == 1 and read("book.rewritten.md") == "Little happened that year."


def test_code_passes_by_and_a_long_table_keeps_one_header(desk):
    front, header = "---\ntitle: guide\n---\n", "| name | use |\n|---|---|\n"
    code = "```python\n" + "print('x')\n\n" * 60 + "```\n"
    table = header + "".join(f"| row {n} | {prose(9, n)} |\n" for n in range(20))
    save("a.md", f"{front}\n# Start\n\n{code}\n{table}\nThe end.\n".replace("\n", "\r\n"))
    desk.rewrite("a.md")
    expected = f"{front}\n# START\n\n{code}\n{table.upper()}\nTHE END.\n"
    assert read("a.rewritten.md") == expected.replace("\n", "\r\n")
    assert len(desk.sent) > 3 and all(text.startswith(header) for text in desk.sent[1:])


def test_an_error_stops_the_run_and_no_segment_is_paid_for_twice(desk, upstream):
    save("book.md", "\n\n".join(PARAGRAPHS[n] for n in (0, 1, 1, 2, 3)))
    desk.write = lambda text: web.Response(status=401) if text == PARAGRAPHS[2] else text.upper()
    shown = desk.rewrite("book.md", status=1)
    assert "Segment 4 of 5" in shown and "status 401" in shown
    assert files() == ["book.md", "book.rewritten.md.progress"]
    with Path("book.rewritten.md.progress").open("ab") as progress:
        progress.write(b'{"task": "torn')

    desk.write = lambda text: text.upper() if upstream.calls[1:] else web.Response(status=429)
    desk.rewrite("book.md")
    assert read("book.rewritten.md") == read("book.md").upper() and len(desk.sent) == 3
    assert "Segment 3: A summary." in desk.prompt(1) and "segment 4 of 5." in desk.prompt(1)


def test_a_server_that_rejects_everything_stops_the_run(desk):
    save("book.md", BOOK)
    desk.write = lambda _: web.json_response({"error": {"message": "No such model"}}, status=400)
    assert "No such model" in desk.rewrite("book.md", status=1)
    assert len(desk.sent) == 3 and "book.rewritten.md" not in files()


def test_a_journal_of_release_0_1_resumes_without_its_refusals(desk):
    save("book.md", BOOK)
    orders = "8b0c57dd51ceae33a088e51366ced8bd"
    lines = [
        {"task": "t", "orders": orders, "input": f"{text}\n\n", "output": f"{output}\n\n"}
        for text, output in zip(PARAGRAPHS, [PARAGRAPHS[0], REFUSAL, PARAGRAPHS[2]], strict=False)
    ]
    save("book.rewritten.md.progress", "".join(json.dumps(line) + "\n" for line in lines))
    desk.rewrite("book.md")
    assert desk.sent == [PARAGRAPHS[1], *PARAGRAPHS[3:]]
    assert read("book.rewritten.md").startswith(f"{PARAGRAPHS[0]}\n\n{PARAGRAPHS[1].upper()}")


def test_a_folder_is_estimated_mirrored_and_done_in_parallel(desk, upstream):
    texts = {"a.md": PARAGRAPHS[0], "sub/a.md": PARAGRAPHS[1], "b.txt": PARAGRAPHS[2], "c.md": ""}
    for name, text in {**texts, "logo.png": "", ".git/x.md": "Hidden."}.items():
        save(f"docs/{name}", text)
    before = files()
    shown = desk.rewrite("docs", "--dry-run")
    assert "3 segments to do in 4 files: 6 calls" in shown and "for about $0.00" in shown
    assert "logo.png" in shown and not desk.sent and files() == before

    all_started = asyncio.Event()

    async def respond(call):
        if len(upstream.calls) == 3:
            all_started.set()
        await all_started.wait()
        return await desk.respond(call)

    upstream.respond = respond
    desk.write = lambda text: REFUSAL if text == PARAGRAPHS[1] else text.upper()
    shown = desk.rewrite("docs", status=3)
    assert "Segments: 3 of 3" in shown and "Files: 4, segments: 3, flagged: 1" in shown
    desk.write = str.upper
    desk.rewrite("docs")
    assert desk.sent == [PARAGRAPHS[1]]
    assert {name: read(name) for name in files() if name not in before} == {
        f"docs.rewritten/{name}": text.upper() for name, text in texts.items()
    }


def test_several_files_never_overwrite_an_input_or_each_other(desk):
    for name in ("a.md", "b.md", "sub/a.md"):
        save(name, "The gate was shut.")
    assert "Both a.md and" in desk.rewrite("a.md", "sub/a.md", "-o", "out", status=1)
    assert "is an input" in desk.rewrite("a.md", "b.md", "-o", ".", "--force", status=1)
    desk.rewrite("a.md", "b.md")
    assert "Left as they are" in desk.rewrite(*Path().glob("*.md"))
    assert not desk.sent and read("b.rewritten.md") == "THE GATE WAS SHUT."


def test_a_glossary_that_is_the_wrong_way_round_is_pointed_out(desk):
    save("terms.csv", "English,Chinese\npill,丹药\nsect,宗门")
    desk.run("anchor", "import", "t", "terms.csv")
    save("a.md", "宗门里有丹药。")
    assert "wrong way round" in desk.rewrite("a.md", "--dry-run")


def test_segments_are_sized_for_the_window_that_the_server_reports(desk, upstream):
    upstream.pages = {"/v1/models": {"data": [{"id": "small", "max_model_len": 1024}]}}
    save("book.txt", "\n\n".join(f"{prose(59, n)}." for n in range(30)))
    done = desk.run("rewrite", "book.txt", "--task", "t", "--model", "small")
    assert done.returncode == 0, done.text
    assert max(tokens(call.json["messages"]) for call in upstream.calls) < 1024 // 2
