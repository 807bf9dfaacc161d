"""Glossaries as spreadsheets save them, through the command and over HTTP."""

import csv
import io
import json

import pytest
import xlsxwriter

from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import Term
from proxy.sources.anchors.glossary import read_glossary
from tests.support.proxy import KEY

LANGUAGES = [["English", "German", "French", "Comment"], ["cart", "Warenkorb", "panier", "shop"]]


def as_csv(rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue().encode("utf-8-sig")


def as_workbook(rows, corner=(0, 0), **other_sheets):
    """Written by another library than the one that reads it."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for title, table in {"Terms": rows, "Empty": [], **other_sheets}.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(table):
                sheet.write_row(corner[0] + number, corner[1], row)
    return file.getvalue()


@pytest.mark.parametrize("save", [as_csv, as_workbook, lambda rows: as_workbook(rows, (2, 2))])
@pytest.mark.parametrize(
    ("rows", "term"),
    [
        (
            [["Term (EN)", "Term (DE)", "Do not use"], ["cart", "Warenkorb", "Karren, Wagen"]],
            Term("cart", "Warenkorb", ("Karren", "Wagen")),
        ),
        (
            [["Chinese term", "English term", "Notes"], ["斗气", "battle aura", "a power"]],
            Term("斗气", "battle aura", note="a power"),
        ),
        (
            [
                ["产品术语表"],
                ["序号", "中文术语", "英文译名", "禁用译法", "备注"],
                [1, "斗气", "battle aura", "qi；fighting gas", "功法"],
                [2],
            ],
            Term("斗气", "battle aura", ("qi", "fighting gas"), "功法"),
        ),
        (
            [["#", "de-DE translation", "Source (en-US)", "Don't use"], [1, "Tor", "gate", "-"]],
            Term("gate", "Tor"),
        ),
        (
            [["No.", "Term", "Translation", "Source"], [1, 404, "四〇四", "RFC"]],
            Term("404", "四〇四"),
        ),
        ([["术语（中文）", "术语（英文）"], ["丹药", "pill"]], Term("丹药", "pill")),
        ([[1, "name", "名字"]], Term("name", "名字")),
    ],
)
def test_headers_as_people_write_them(rows, term, save):
    assert read_glossary(save(rows), "f").terms == [term]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (LANGUAGES, "source=english, target=French"),
        (LANGUAGES, "source=1,target=3"),
        (LANGUAGES[1:], "target=3,source=1"),
        ([["Liste"], ["Wort, engl.", "Mot"], ["cart", "panier"]], "source=Wort, engl.,target=2"),
    ],
)
def test_named_columns(rows, columns):
    assert read_glossary(as_csv(rows), "f", columns).terms == [Term("cart", "panier")]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("source=English,target=Dutch", "It has: English, German, French, Comment"),
        ("source=1,target=9", "lacks a column"),
        ("source=1,target=English", "one column twice"),
        ("target=2", "name the source"),
        ("English,German", "expected source="),
    ],
)
def test_columns_that_are_named_wrongly(columns, cause):
    with pytest.raises(BadRequest, match=cause):
        read_glossary(as_csv(LANGUAGES), "f", columns)


def test_the_command_asks_where_it_is_in_doubt(proxy, task, tmp_path):
    (file := tmp_path / "terms.xlsx").write_bytes(as_workbook([["a", "b"]], Shop=LANGUAGES))
    command = ("anchor", "import", task, file)
    assert b"the sheets 'Terms', 'Shop'" in proxy.run(*command).stderr
    refused = proxy.run(*command, "--sheet", "Shop")
    assert refused.returncode == 1 and b"could be 'German' or 'French'" in refused.stderr
    shown = proxy.command(*command, "--sheet", "Shop", "--columns", "source=1,target=German")
    assert "Columns: source=English, target=German\n" in shown
    saved = json.loads(proxy.command("anchor", "show", task, "--json"))
    assert saved["anchor"]["glossary"] == [{"source": "cart", "target": "Warenkorb"}]


def test_a_workbook_over_http(proxy, task):
    def post(**options):
        return proxy.http.post(
            f"/context/anchors/{task}/glossary",
            content=as_workbook(LANGUAGES),
            params=options,
            headers={"authorization": f"Bearer {KEY}"},
        )

    assert post().status_code == 400
    saved = post(columns="source=French,target=English,note=Comment", sheet="Terms").json()
    assert saved["layers"]["anchor"]["glossary"] == [
        {"source": "panier", "target": "cart", "note": "shop"}
    ]
