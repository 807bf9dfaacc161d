"""Glossaries as CSV, the way spreadsheets and people write it."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice, pairwise

from proxy.core.errors import BadRequest, TooLarge
from proxy.sources.anchors.anchor import LONGEST_PHRASE, Anchor, Term
from proxy.sources.anchors.wording import key_of
from proxy.text.decoding import decode

_HEADINGS = {
    "source": "source sourceterm sourcetext src term terms original originalterm from word name "
    "原文 原词 术语 源术语 源语言 源文 词条 原文术语 術語 原詞 名称",
    "target": "target targetterm targettext tgt dst translation rendering preferred "
    "preferredterm replacement to 译文 译名 译法 翻译 目标术语 目标语言 替换为 譯文 譯名 翻譯",
    "avoid": "avoid forbidden donotuse deprecated 避免 禁用 禁用词 禁用译法 错误译法",
    "note": "note notes comment comments description definition context info 备注 说明 注释 備註",
    "language": "en zh zhcn zhtw enus engb english chinese fr french de german es spanish ja "
    "japanese ko korean ru russian 中文 英文 汉语 英语 简体中文 繁體中文 日文 日语 "
    "中文名 英文名 中文名称 英文名称 英文翻译 中文翻译 chinesename englishname",
    "other": "status id no category type 序号 编号 类别 类型 分类 状态",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_SEPARATORS = "\t,;|，"
_ARROW = re.compile(r"[=-]>|[=→：]|: ")
_TITLE = re.compile(
    r"glossar|\b(?:terms|terminology|list|export)|术语|術語|词汇|詞彙|.表|\d|\s.*\s|.{25}", re.I
)
_TITLE_ROWS = 20
_LARGEST = 8 << 20
# A spreadsheet would run such a cell as a formula, unless an apostrophe goes before it.
_FORMULA = re.compile(r"'*[=+\-@]")

_Row = tuple[int, list[str]]


def read_glossary(data: bytes, name: str) -> list[Term]:
    """The approved terms in a file. With no header, the columns are source, target and note."""
    if len(data) > _LARGEST:
        raise TooLarge(f"{name} is over {_LARGEST >> 20} MB.")
    text = decode(data, name)
    try:
        text = _with_arrows_as_tabs(text)
        rows = list(_rows(text, _separator(text), strict=True))
    except csv.Error as error:
        raise BadRequest(f"{name} is not valid CSV ({error}). Is a quote left open?") from None
    columns, width, rows = _layout(rows, name)
    terms: dict[str, tuple[int, Term]] = {}
    for line, cells in rows:
        try:
            if any(cells[width:]):
                raise ValueError(
                    f"more than {width} cells. Quote any cell that holds the separator, and name "
                    "the columns in a header row: source, target, avoid, note"
                )
            term = _term({role: cells[at] for role, at in columns.items() if at < len(cells)})
            first, same = terms.setdefault(key_of(term.source), (line, term))
            if key_of(same.target) != key_of(term.target):
                raise ValueError(f"{term.source!r} has another target on line {first}. Keep one")
        except ValueError as error:
            raise BadRequest(f"{name}, line {line}: {error}.") from None
    if not terms:
        raise BadRequest(f"{name} holds no terms.")
    return [term for _, term in terms.values()]


def write_glossary(terms: Iterable[Term]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(("source", "target", "avoid", "note", "status"))
    for term in terms:
        status = "approved" if term.approved else "extracted"
        cells = (term.source, term.target, "; ".join(term.avoid), term.note, status)
        writer.writerow("'" + cell if _FORMULA.match(cell.lstrip()) else cell for cell in cells)
    # Without the mark, Excel takes UTF-8 for the local code page.
    return file.getvalue().encode("utf-8-sig")


def with_imported(anchor: Anchor, terms: list[Term], *, replace: bool) -> Anchor:
    """Each imported term updates its namesake. With `replace`, nothing of the old terms stays."""
    known = {} if replace else {key_of(term.source): term for term in anchor.style.glossary}
    for term in terms:
        old = known.get(key := key_of(term.source))
        known[key] = _filled_in(term, old) if old and old.approved else term
    return anchor.with_glossary(known.values())


def _filled_in(term: Term, old: Term) -> Term:
    target = term.target or old.target
    avoid = term.avoid or tuple(each for each in old.avoid if key_of(each) != key_of(target))
    return Term(term.source, target, avoid, term.note or old.note)


def _with_arrows_as_tabs(text: str) -> str:
    """A list may be typed as `term = rendering` or `term → rendering`, and hold no columns."""
    rows = _first_rows(text, _separator(text))
    if 2 * sum(len(cells) == 1 and bool(_ARROW.search(cells[0])) for cells in rows) <= len(rows):
        return text
    return "\n".join(_ARROW.sub("\t", line, count=1) for line in text.splitlines())


def _rows(text: str, separator: str, strict: bool = False) -> Iterable[_Row]:
    text = re.sub(r"\Asep=.|(?<=[^\"]\") +(?=[,;\t\r\n]|\Z)", "", text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        cells = [cell.strip() for cell in row]
        # Empty rows, Markdown's rules and fences, and comments are passed over.
        if "".join(cells).strip("-:") and (any(cells[1:]) or not re.match("# |```", cells[0])):
            yield reader.line_num, cells


def _first_rows(text: str, separator: str) -> list[list[str]]:
    return [cells for _, cells in islice(_rows(text[:20_000], separator), 200)]


def _separator(text: str) -> str:
    """The one that gives a header, or else the one that splits the most rows."""

    def merit(separator: str) -> tuple[int, int]:
        rows = _first_rows(text, separator)
        named = max((len(_columns(cells)) for cells in rows[:_TITLE_ROWS]), default=0)
        return named, sum(len(cells) > 1 for cells in rows)

    return max(_SEPARATORS, key=merit)


def _role(heading: str) -> str | None:
    return _ROLES.get(re.sub(r"[(（].*|[\W_]", "", heading[:50].lower()))


def _columns(cells: list[str]) -> dict[str, int]:
    """Where each role is, if this row is a header."""
    roles = [_role(cell) for cell in cells]
    columns = {role: roles.index(role) for role in _HEADINGS if role in roles}
    for at in (at for at, role in enumerate(roles) if role == "language"):
        columns.setdefault("target" if "source" in columns else "source", at)
    # One known word may well be a term.
    known = len(list(filter(None, roles)))
    return columns if "source" in columns and known >= min(2, sum(map(bool, cells))) else {}


def _layout(rows: list[_Row], name: str) -> tuple[dict[str, int], int, list[_Row]]:
    """The columns, how many there are, and the rows below any title and header."""
    headers = [(len(_columns(cells)), -at) for at, (_, cells) in enumerate(rows[:_TITLE_ROWS])]
    named, minus_at = max(headers, default=(0, 0))
    # Further down a list without a header, a row such as `word,翻译` is an entry.
    titles = sum(sum(map(bool, cells)) > 1 for _, cells in rows[:-minus_at])
    if not named or titles > 2 or (named == 1 and minus_at < -2):
        return _layout_without_header(rows)
    line, header = rows[-minus_at]
    for above, cells in rows[:-minus_at]:
        if len(filled := list(filter(None, cells))) > 1 and not _TITLE.search(filled[0]):
            raise BadRequest(
                f"{name}: line {line} reads as a header, but line {above} as a term. Put the "
                "header first, with the columns source, target, avoid, note."
            )
    columns = _columns(header)
    if "target" not in columns and (unknown := [c for c in header if c and not _role(c)]):
        raise BadRequest(
            f"{name}, line {line}: no column is headed `target`. Rename {unknown[0][:50]!r} if it "
            "is that, or add an empty one."
        )
    return columns, len(header), [row for row in rows[1 - minus_at :] if row[1] != header]


def _layout_without_header(rows: list[_Row]) -> tuple[dict[str, int], int, list[_Row]]:
    if 2 * sum(any(cells[1:]) for _, cells in rows) > len(rows):
        rows = rows[_titles_in(rows) :]
    # The table may stand beside an empty column, or one of row numbers.
    numbered = all(cells[0].rstrip(".").isdigit() and len(cells) > 2 for _, cells in rows)
    first = int(numbered or not any(cells[0] for _, cells in rows))
    return {"source": first, "target": first + 1, "note": first + 2}, first + 3, rows


def _titles_in(rows: list[_Row]) -> int:
    """A lone cell above pairs is a title, unless it may be a term whose target is left open."""
    count = 0
    for at, ((line, cells), (next_line, _)) in enumerate(pairwise(rows[:_TITLE_ROWS]), 1):
        if any(cells[1:]):
            break
        if len(cells) == 1 or next_line > line + 1 or _TITLE.search(cells[0]):
            count = at
    return count


def _term(cells: dict[str, str]) -> Term:
    source, target, avoid, note = (
        cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
        for cell in (cells.get(role, "") for role in ("source", "target", "avoid", "note"))
    )
    wrong = tuple(filter(None, map(str.strip, re.split("[;|；、\n]", avoid))))
    if not source:
        raise ValueError("the source term is empty")
    if max(map(len, (source, target, *wrong))) > LONGEST_PHRASE:
        raise ValueError(f"a term is longer than {LONGEST_PHRASE} characters")
    return Term(" ".join(source.split()), " ".join(target.split()), wrong, " ".join(note.split()))
