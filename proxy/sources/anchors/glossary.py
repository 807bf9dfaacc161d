"""Reading, writing and merging glossaries."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import LONGEST_PHRASE, Anchor, Term
from proxy.sources.anchors.columns import (
    ROLES,
    TITLE_ROWS,
    columns_in,
    known_headings,
    may_be_header,
    named_columns,
    parse_columns,
)
from proxy.sources.anchors.sheets import Row, read_rows
from proxy.sources.anchors.wording import key_of

_TITLE = re.compile(
    r"glossar|\b(?:terms|terminology|list|export)|术语|術語|词汇|詞彙|.表|\d|\s.*\s|.{25}", re.I
)
# A spreadsheet would run such a cell as a formula, unless an apostrophe goes before it.
_FORMULA = re.compile(r"'*[=+\-@]")
_LIST_MARK = re.compile("[;|；、\n]")
_COMMA = re.compile("[,，](?!\\d)| / ")
_NOTHING = re.compile(r"[-–—/]+|n/a|无|無", re.I)
_HOW_TO_NAME = (
    "Name the columns with the option `columns`, by heading or number, as in "
    "source=English,target=3,avoid=4,note=5."
)


class Glossary(NamedTuple):
    terms: list[Term]
    columns: dict[str, str]
    """The column that was read for each role, by its heading or number."""


class _Layout(NamedTuple):
    columns: dict[str, int]
    header: list[str]
    rows: list[Row]
    """Those below any title and header."""
    width: int


def read_glossary(
    data: bytes, name: str, columns: str | None = None, sheet: str | None = None
) -> Glossary:
    """The approved terms in a file. With no header, the columns are source, target and note."""
    rows = read_rows(data, name, sheet)
    layout = _named_layout(rows, name, columns) if columns else _layout(rows, name)
    terms: dict[str, tuple[int, Term]] = {}
    for line, cells in layout.rows:
        try:
            if any(cells[layout.width :]):
                raise ValueError(
                    f"more than {layout.width} cells. Quote any cell that holds the separator, "
                    "and name the columns in a header row: source, target, avoid, note"
                )
            values = {role: cells[at] for role, at in layout.columns.items() if at < len(cells)}
            # A sheet's numbering often runs on below its last term.
            if not any(values.values()):
                continue
            term = _term(values)
            first, same = terms.setdefault(key_of(term.source), (line, term))
            if key_of(same.target) != key_of(term.target):
                raise ValueError(f"{term.source!r} has another target on line {first}. Keep one")
        except ValueError as error:
            raise BadRequest(f"{name}, line {line}: {error}.") from None
    if not terms:
        raise BadRequest(f"{name} holds no terms.")
    headings = dict(enumerate(layout.header))
    read = {role: headings.get(at) or str(at + 1) for role, at in layout.columns.items()}
    return Glossary([term for _, term in terms.values()], read)


def write_glossary(terms: Iterable[Term]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(("source", "target", "avoid", "note", "status"))
    for term in terms:
        status = "approved" if term.approved else "extracted"
        avoid = "; ".join(term.avoid)
        if len(term.avoid) == 1 and _COMMA.search(avoid):
            avoid += ";"  # or it would be read back as two
        cells = (term.source, term.target, avoid, term.note, status)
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


def _header_at(rows: list[Row]) -> int | None:
    counts = [known_headings(cells) for _, cells in rows[:TITLE_ROWS]]
    if not any(counts):
        return None
    at = counts.index(max(counts))
    # Further down a list without a header, a row such as `word,翻译` is an entry.
    titles = sum(sum(map(bool, cells)) > 1 for _, cells in rows[:at])
    return None if titles > 2 or (counts[at] == 1 and at > 2) else at


def _below(rows: list[Row], at: int, columns: dict[str, int]) -> _Layout:
    header = rows[at].cells
    return _Layout(columns, header, [r for r in rows[at + 1 :] if r.cells != header], len(header))


def _layout(rows: list[Row], name: str) -> _Layout:
    if (at := _header_at(rows)) is None:
        return _layout_without_header(rows, name)
    line, header = rows[at]
    for above, cells in rows[:at]:
        if len(filled := list(filter(None, cells))) > 1 and not _TITLE.search(filled[0]):
            raise BadRequest(
                f"{name}: line {line} reads as a header, but line {above} as a term. Put the "
                "header first, with the columns source, target, avoid, note."
            )
    try:
        return _below(rows, at, columns_in(header))
    except ValueError as error:
        raise BadRequest(f"{name}, line {line}: {error}. {_HOW_TO_NAME}") from None


def _named_layout(rows: list[Row], name: str, option: str) -> _Layout:
    try:
        named = parse_columns(option)
    except ValueError as error:
        raise BadRequest(f"The option `columns`: {error}.") from None
    widest = max((len(cells) for _, cells in rows), default=0)
    if columns := named_columns(named, []):
        at = _header_at(rows)
    else:
        found = [named_columns(named, cells) for _, cells in rows[:TITLE_ROWS]]
        columns = next(filter(None, found), None)
        at = found.index(columns) if columns else None
    if not columns or max(columns.values()) >= widest:
        top = max((cells for _, cells in rows[:TITLE_ROWS]), key=len, default=[])
        raise BadRequest(f"{name} lacks a column of {option!r}. It has: {', '.join(top)[:300]}.")
    if len(set(columns.values())) < len(columns):
        raise BadRequest("The option `columns` names one column twice.")
    if at is None:
        return _Layout(columns, [], _without_titles(rows), widest)
    return _below(rows, at, columns)


def _layout_without_header(rows: list[Row], name: str) -> _Layout:
    rows = _without_titles(rows)
    # The table may stand beside an empty column, or one of row numbers.
    first = min((_first_filled(cells) for _, cells in rows), default=0)
    numbered = [
        len(cells) > first + 1 and cells[first].rstrip(".、").isdigit() for _, cells in rows
    ]
    is_wide = any(len(cells) > first + 2 for _, cells in rows)
    is_numbered = is_wide and all(numbered[1:]) and any(numbered)
    if rows and (may_be_header(rows[0].cells) or (is_numbered and not numbered[0])):
        line, cells = rows[0]
        raise BadRequest(
            f"{name}, line {line}: {', '.join(cells)[:200]!r} may be a header or a term. "
            + _HOW_TO_NAME
        )
    if is_numbered:
        first += 1
    return _Layout({"source": first, "target": first + 1, "note": first + 2}, [], rows, first + 3)


def _first_filled(cells: list[str]) -> int:
    return next(at for at, cell in enumerate(cells) if cell)


def _without_titles(rows: list[Row]) -> list[Row]:
    if 2 * sum(any(cells[1:]) for _, cells in rows) > len(rows):
        return rows[_titles_in(rows) :]
    return rows


def _titles_in(rows: list[Row]) -> int:
    """A lone cell above pairs is a title, unless it may be a term whose target is left open."""
    count = 0
    for at, ((line, cells), (next_line, _)) in enumerate(pairwise(rows[:TITLE_ROWS]), 1):
        if any(cells[1:]):
            break
        if len(cells) == 1 or next_line > line + 1 or _TITLE.search(cells[0]):
            count = at
    return count


def _term(cells: dict[str, str]) -> Term:
    source, target, avoid, note = (
        cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
        for cell in (cells.get(role, "") for role in ROLES)
    )
    # Commas make a list only where nothing else does, and the term itself has none.
    has_commas = not _LIST_MARK.search(avoid) and not _COMMA.search(f"{source} {target}")
    forms = map(str.strip, (_COMMA if has_commas else _LIST_MARK).split(avoid))
    wrong = tuple(form for form in forms if form and not _NOTHING.fullmatch(form))
    if not source:
        raise ValueError("the source term is empty")
    if max(map(len, (source, target, *wrong))) > LONGEST_PHRASE:
        raise ValueError(f"a term is longer than {LONGEST_PHRASE} characters")
    return Term(" ".join(source.split()), " ".join(target.split()), wrong, " ".join(note.split()))
