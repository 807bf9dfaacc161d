"""HTML: what a reader sees, without styles, scripts, comments or menus."""

import re

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from proxy.extraction.formats import Extracted
from proxy.extraction.grids import table
from proxy.text.decoding import decode

_UNSEEN = "head, script, style, template, noscript, svg, iframe, nav, [role=navigation]"
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_WIDEST_SPAN = 100


class _Converter(MarkdownConverter):
    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        caption = el.caption.get_text(" ", strip=True) if el.caption else ""
        return f"\n\n{caption}\n\n{table(self._rows(el))}\n\n"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        described = " ".join(str(el.get("alt") or "").split())
        return f"[picture: {described}]" if described else ""

    def _rows(self, element: Tag) -> list[list[str]]:
        """A cell that spans rows is repeated in each, so that a row can stand alone."""
        lines = element.find_all("tr")
        rows: list[dict[int, str]] = [{} for _ in lines]
        for number, line in enumerate(lines):
            column = 0
            for cell in line.find_all(["td", "th"]):
                while column in rows[number]:
                    column += 1
                text, width = self.convert(cell.decode_contents()), _span(cell, "colspan")
                for row in rows[number : number + _span(cell, "rowspan")]:
                    row.update(dict.fromkeys(range(column, column + width), ""))
                    row[column] = text
        return [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in rows]


def read(data: bytes) -> Extracted:
    return Extracted(markdown_of(decode(data, "It")))


def markdown_of(html: str) -> str:
    page = BeautifulSoup(html, "lxml")
    title = page.head.title.get_text(" ", strip=True) if page.head and page.head.title else ""
    for unseen in page.select(_UNSEEN):
        unseen.extract()
    for link in page.select("a:not([href^=http], [href^=mailto])"):
        link.unwrap()
    for each in page.find_all("table"):
        if each.find(["table", *_HEADINGS]) and not _has_header(each):
            _as_blocks(each)
    converter = _Converter(
        heading_style="ATX",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        strip=["b", "strong", "i", "em"],
    )
    for inner in page.select("table table"):
        inner.replace_with(inner.get_text(" "))
    text = re.sub(r"\n\s*\n", "\n\n", converter.convert_soup(page)).strip()
    return f"# {title}\n\n{text}" if title and text and not page.h1 else text


def _has_header(element: Tag) -> bool:
    return any(cell.find_parent("table") is element for cell in element.find_all("th"))


def _as_blocks(layout: Tag) -> None:
    """Undo a table that only lays the page out."""
    parts = layout.find_all(["thead", "tbody", "tr", "td"])
    for part in [layout, *(part for part in parts if part.find_parent("table") is layout)]:
        part.name = "div"


def _span(cell: Tag, name: str) -> int:
    given = str(cell.get(name, ""))
    return min(max(int(given), 1), _WIDEST_SPAN) if given.isdecimal() else 1
