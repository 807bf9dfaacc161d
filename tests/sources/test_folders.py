"""A folder of PDF, Office, HTML and CSV files, asked about over HTTP."""

import json

import pytest
from aiohttp import web

from proxy.extraction.formats import Extracted
from proxy.sources.options import FolderOptions
from proxy.sources.providers import contents
from proxy.sources.providers.files import FileProvider
from proxy.sources.providers.naming import FileNames
from tests.support.files import deck, pdf, report, scan, word, workbook
from tests.support.messages import assistant, prose, text_of, tokens, user
from tests.support.proxy import Proxy
from tests.support.upstream import Upstream

STOCK = [["Item", "Colour", "Price", "In stock"]]
STOCK += [[f"Model {n}", prose(2, n), 20 + n, n % 9] for n in range(600)]
STOCK[333] = ["Albatross", "teal", 149, 4]
GOODS = ["型号;价格;库存", *(f"普通{n}号;{n};{n % 7}" for n in range(400)), "凤凰;888;3"]
TERMS = [f"Clause {n}. {prose(40, n)}" for n in range(20)]
FILES = {
    "returns.md": b"# Returns\n\nA kite may be returned within 45 days.",
    "amendment.pdf": pdf([prose(200)], ["# Returns", "From May, return a kite within 60 days."]),
    "annual.pdf": report(30, {17: "The auditor was Ms Okafor."}),
    "staff.docx": word("# Staff", prose(300), "## Leave", "Holiday is 28 days. password: hunter22"),
    "terms of sale.docx": word(*TERMS),
    "stock.xlsx": workbook(Notes=[["Counted in March"]], Kites=STOCK),
    "plan.pptx": deck(("Aims", prose(20), ""), ("Shops", "We open in Lisbon next.", "")),
    "post.html": b"<style>p {margin: 0}</style><!-- was 9 --><h1>Post</h1><p>Shipping costs 5.",
    "售后.pdf": pdf(["# 保修期限", "风筝的保修期是两年，从购买之日起计算。"]),
    "商品.csv": "\r\n".join(GOODS).encode("gb18030"),
    "~$staff.docx": b"\x05Alice",
    "a-scan.pdf": scan(""),
    "b-locked.pdf": pdf(["Pay"], encrypt="kite"),
    "c-broken.xlsx": b"PK\x03\x04",
    "d-old.doc": b"\xd0\xcf\x11\xe0",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, upstream = tmp_path_factory.mktemp("shop"), Upstream()
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    config = {"providers": {"shop": {"type": "folder", "path": str(folder)}}}
    proxy = Proxy(upstream, tmp_path_factory.mktemp("proxy"), config=config)
    yield proxy
    proxy.stop()
    upstream.stop()


def quoted(proxy, *questions, budget=1500):
    """What stands before the last of these questions. The answers between them name nothing."""
    turns = [turn for each in questions for turn in (user(each), assistant("Certainly."))]
    sent = proxy.chat(turns[:-1], mode="deep", budget=budget).sent
    assert tokens(sent) <= budget
    return text_of(sent[-1])


@pytest.mark.parametrize(
    ("question", "excerpt"),
    [
        ("When can I return a kite?", "amendment.pdf] Page 2 > Returns\nFrom May, return a kite"),
        ("When can I return a kite?", "[shop: returns.md] Returns\nA kite may be returned"),
        ("How much holiday?", "Staff > Leave\nHoliday is 28 days. password: [secret left out]"),
        ("Where do we open next?", "[shop: plan.pptx] Slide 2: Shops\nWe open in Lisbon next."),
        ("What does shipping cost?", "[shop: post.html] Post\nShipping costs 5.\n"),
        ("保修期多久？", "[shop: 售后.pdf] Page 1 > 保修期限\n风筝的保修期是两年"),
        ("What is on page 17 of annual.pdf?", "The auditor was Ms Okafor."),
    ],
)
def test_an_excerpt_says_where_it_came_from(shop, question, excerpt):
    assert excerpt in quoted(shop, question)


@pytest.mark.parametrize(
    ("questions", "header", "row"),
    [
        (
            ["How much is the Albatross?", "Is it in stock?", "Which colour?"],
            "[shop: stock.xlsx] Sheet Kites\n| Item | Colour | Price | In stock |\n",
            "| Albatross | teal | 149 | 4 |",
        ),
        (
            ["凤凰多少钱？", "有库存吗？"],
            "[shop: 商品.csv]\n| 型号 | 价格 | 库存 |\n",
            "| 凤凰 | 888 | 3 |",
        ),
    ],
)
def test_a_row_comes_with_its_header_and_stays_for_follow_ups(shop, questions, header, row):
    for asked in range(1, len(questions) + 1):
        before, found, _ = quoted(shop, *questions[:asked]).partition(row)
        assert found
        assert before[before.rindex("[shop:") :].startswith(header)


def test_a_file_that_is_asked_for_comes_whole_if_it_fits(shop):
    prompt = quoted(shop, "Check the Terms of Sale for mistakes.", budget=4000)
    assert [prompt.count(clause) for clause in TERMS] == [1] * len(TERMS)
    prompt = quoted(shop, "Check terms of sale.docx for mistakes.", budget=1000)
    assert 0 < sum(clause in prompt for clause in TERMS) < len(TERMS)


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Show me returns.md.", [0, 1]),
        ("Show me old\\returns.md", [1]),
        ("How do returns work? See myreturns.mdx", []),
        ("请总结《员工手册》和price_list.csv的内容", [3, 2]),
    ],
)
def test_which_files_a_question_names(question, named):
    names = FileNames(["returns.md", "old/returns.md", "员工手册.docx", "Price-List.csv"])
    assert names.named_in(question) == named


def test_the_warning_and_doctor_name_what_was_not_read(shop):
    unread = "a-scan.pdf (scanned, with no text), b-locked.pdf (encrypted), c-broken.xlsx (damaged)"
    warning = shop.chat([user("Hello")], mode="deep").headers["x-context-warning"]
    assert warning == f"provider shop left out {unread} and 1 more, which `ctxmode doctor` lists"
    checks = json.loads(shop.command("doctor", "--json", "--port", str(shop.port)))
    assert {
        "check": "provider shop",
        "verdict": "warning",
        "detail": f"Documents read: 10. Left out: {unread}, d-old.doc (save it as .docx).",
    } in checks


def test_doctor_reports_a_folder_that_is_gone(start_proxy, tmp_path):
    proxy = start_proxy(
        config={"providers": {"a": {"type": "folder", "path": str(tmp_path / "x")}}}
    )
    done = proxy.run("doctor", "--json")
    assert done.returncode == 1
    assert "It cannot be read: No such file or directory." in done.stdout.decode()


def test_a_file_is_extracted_once_whatever_its_name(tmp_path, store, monkeypatch):
    options, data = FolderOptions(type="folder", path=tmp_path / "files"), word("Once.")
    options.path.mkdir()
    (options.path / "a.docx").write_bytes(data)
    FileProvider(options, store).fetch()
    (options.path / "a.docx").rename(options.path / "b.docx")
    monkeypatch.setattr(contents, "extract", lambda *_: Extracted("Twice."))
    assert [(each.name, each.text) for each in FileProvider(options, store).fetch()] == [
        ("b.docx", "Once.")
    ]


def test_an_endpoints_html_is_read_too(start_proxy):
    async def page(call):
        return web.Response(text="<style>b {top: 0}</style><p>All up.", content_type="text/html")

    site = Upstream()
    site.respond = page
    try:
        proxy = start_proxy(config={"providers": {"status": {"type": "http", "url": site.url}}})
        assert "[status: response]\nAll up.\n" in quoted(proxy, "Hello")
    finally:
        site.stop()
