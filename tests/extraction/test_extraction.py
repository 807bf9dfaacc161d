"""Reading files that other programs wrote. Those in `files/` were saved by LibreOffice."""

import datetime
import io
import random
import zipfile
from pathlib import Path

import docx
import psutil
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from reportlab.lib.pdfencrypt import StandardEncryption

from proxy.extraction.extract import ExtractionWorker, extract
from tests.support.files import deck, pdf, report, saved, scan, word, workbook

FILES = Path(__file__).parent / "files"
PRICES = [["Kite", "Price", "Note"], ["Swift", "40", ""], ["Heron", "", "sold out"]]
TABLE = "| Kite | Price | Note |\n|---|---|---|\n| Swift | 40 |  |\n| Heron |  | sold out |"


def text_of(data, reader):
    found = extract(data, reader)
    assert not found.problem
    return found.text


def test_a_pdf_keeps_its_pages_headings_and_tables():
    found = extract(pdf(["# Prices", "They include tax.", PRICES], ["Ask us."]), "pdf")
    assert found.pages == 2
    assert found.text == (
        f"# Page 1\n\n## Prices\n\nThey include tax.\n\n{TABLE}\n\n# Page 2\n\nAsk us."
    )


def test_a_table_that_runs_over_a_page_has_its_header_on_each():
    rows = [["Kite", "Price"], *([f"K{n}", str(n)] for n in range(60))]
    second = text_of(pdf([rows]), "pdf").partition("# Page 2\n\n")[2]
    assert second.startswith("| Kite | Price |\n|---|---|\n| K")
    assert second.endswith("| K59 | 59 |")


def test_chinese_in_a_pdf_is_not_broken_where_its_lines_wrap():
    sentence = "因使用不当造成的损坏不属于保修范围但可以付费维修" * 5
    assert text_of(pdf(["# 保修期限", sentence]), "pdf") == f"# Page 1\n\n## 保修期限\n\n{sentence}"


def test_a_word_document_keeps_its_headings_and_tables():
    text = text_of(word("# Shop", "## Prices", PRICES, "Ask us."), "word")
    assert text == f"# Shop\n\n## Prices\n\n{TABLE}\n\nAsk us."
    text = text_of((FILES / "libreoffice.docx").read_bytes(), "word")
    assert "## 保修期限\n\n一般风筝的保修期是两年。\n\n- 人工费全免" in text
    assert "| 特技风筝 | 雄鹰 B2 | 36 个月 | 含线轮 |" in text


def test_tracked_changes_are_read_as_accepted():
    document = docx.Document()
    paragraph = document.add_paragraph("Days to return: ")._p
    for change, inner, days in (("del", "delText", 45), ("ins", "t", 60)):
        run = f"<w:r><w:{inner}>{days}</w:{inner}></w:r>"
        paragraph.append(parse_xml(f"<w:{change} {nsdecls('w')}>{run}</w:{change}>"))
    assert text_of(saved(document), "word") == "Days to return: 60"


def test_a_workbook_shows_its_visible_sheets_as_excel_does():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet("Stock")
        sheet.merge_range("B1:G1", "Spring list")
        sheet.write_row("B2", ["Kind", "Code", "Price", "Off", "Since", "Net"])
        sheet.merge_range("B3:B4", "Stunt")
        values = [7, 0.1 + 0.2, 0.15, datetime.date(2024, 3, 1)]
        formats = ["0000", "$0.00", "0%", "d/m/yy"]
        for column, (value, shown) in enumerate(zip(values, formats, strict=True), 2):
            sheet.write(2, column, value, book.add_format({"num_format": shown}))
        sheet.write_formula("G3", "=C3*2", None, 14)
        sheet.write("C4", "a|b")
        hidden = book.add_worksheet("Margins")
        hidden.write("A1", "private")
        hidden.hide()
    assert text_of(file.getvalue(), "workbook").splitlines() == [
        *("# Sheet Stock", "", "Spring list", ""),
        "| Kind | Code | Price | Off | Since | Net |",
        "|---|---|---|---|---|---|",
        "| Stunt | 0007 | $0.3 | 15% | 2024-03-01 | 14 |",
        "| Stunt | a\\|b |  |  |  |  |",
    ]
    text = text_of((FILES / "libreoffice.xlsx").read_bytes(), "workbook")
    assert "| 雄鹰 | 268.5 | 0 | 5% | 2025-01-15 |" in text


def test_an_empty_row_starts_a_new_table_only_before_a_header():
    rows = [["Kite", "Price"], ["Swift", 40], [], ["Heron", 55], [], ["Town", "Days"], ["Ayr", 3]]
    assert text_of(workbook(All=rows), "workbook").split("\n\n")[1:] == [
        "| Kite | Price |\n|---|---|\n| Swift | 40 |\n| Heron | 55 |",
        "| Town | Days |\n|---|---|\n| Ayr | 3 |",
    ]


def test_slides_keep_their_numbers_titles_and_notes():
    text = text_of(deck(("Plan", "Open in May.", ""), ("Costs", "Rent", "It may rise.")), "slides")
    assert (
        text == "# Slide 1: Plan\n\nOpen in May.\n\n# Slide 2: Costs\n\nRent\n\nNotes: It may rise."
    )


def test_html_is_what_a_reader_sees():
    rows = "".join(f"<tr><td>{'<td>'.join(row)}" for row in PRICES)
    page = (
        "<title>Shop</title><style>p {color: red}</style><nav><a href=/>Home</a></nav>"
        "<table><tr><td><h2>价格</h2><!-- old: 30 --><script>track()</script>"
        f"<p>Tax &amp; <b>post</b> are in.</p><table>{rows}</table></table>"
    )
    expected = f"# Shop\n\n## 价格\n\nTax & post are in.\n\n{TABLE}"
    assert text_of(page.encode(), "webpage") == expected


@pytest.mark.parametrize(
    "data",
    [
        b"Kite,Price,Note\nSwift,40,\nHeron,,sold out\n",
        b'\xef\xbb\xbfsep=;\r\nKite;Price;Note;\r\n\r\nSwift;40\r\n;;\r\nHeron;;"sold\r\nout"',
        "Kite\tPrice\tNote\nSwift\t40\t\nHeron\t\tsold out\n".encode("utf-16"),
    ],
)
def test_csv_is_one_table_however_it_was_saved(data):
    assert text_of(data, "delimited") == TABLE


@pytest.mark.parametrize(
    ("data", "reader", "problem"),
    [
        (scan("", ""), "pdf", "scanned, with no text"),
        (scan("Terms", "", "Prices"), "pdf", "scanned pages: 2"),
        (pdf(["Terms"], encrypt="kite"), "pdf", "encrypted"),
        (pdf(["Terms"], encrypt=StandardEncryption("", "owner", canPrint=0)), "pdf", ""),
        (pdf(["Terms"])[:300], "pdf", "damaged"),
        ((FILES / "encrypted.docx").read_bytes(), "word", "encrypted"),
        (word("Terms")[:-100], "word", "damaged"),
        (word("Terms"), "workbook", "damaged"),
        (word(), "word", "no text"),
        (bytes(range(256)), "delimited", "not plain text"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_the_cause_is_named(data, reader, problem):
    assert extract(data, reader).problem == problem


def test_a_file_with_stray_bytes_gives_text_or_a_cause():
    chance = random.Random(0)
    for data, reader in [(pdf([PRICES]), "pdf"), (workbook(A=PRICES), "workbook")] * 15:
        spoiled = bytearray(data)
        for _ in range(3):
            spoiled[chance.randrange(len(data))] = chance.randrange(256)
        found = extract(bytes(spoiled), reader)
        assert found.text or found.problem


def test_a_worker_that_runs_out_of_time_is_replaced():
    worker, before = ExtractionWorker(), psutil.Process().children()
    assert worker.read(report(3, {}), "pdf", 0.001).problem == "not read within 0.001 seconds"
    assert worker.read(pdf(["Terms"]), "pdf", 30).text.endswith("Terms")
    worker.stop()
    assert psutil.Process().children() == before


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux limits the memory")
def test_a_file_that_unpacks_to_more_than_the_memory_allowed_is_named():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("[Content_Types].xml", "w") as member,
    ):
        for _ in range(600):
            member.write(b" " * 2**20)
    assert extract(file.getvalue(), "slides").problem == "not read within 1024 MB of memory"
    assert text_of(word("Still here."), "word") == "Still here."
