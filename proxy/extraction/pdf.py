"""PDF files: each page under its number. `layout.py` finds the headings and tables in it."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from proxy.extraction.formats import Extracted, Unreadable
from proxy.extraction.layout import CHINESE, Line, TextRun, page_texts
from proxy.text.pages import page_title

_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_LINE = re.compile(r"[^\r\n]+")
_WORD = re.compile(r"\S+")
# PDFium leaves one of these where it has joined a word that was hyphenated over two lines.
_JOINED = dict.fromkeys([0, 2, 0xFFFE])
# Fonts share one glyph between a Chinese character and its radical, and may name the wrong one.
_LOOKALIKE = re.compile("[\u2f00-\u2fd5\ufb00-\ufb06]")
_CELL_GAP = 0.9
_CHINESE_CELL_GAP = 0.4
_MOST_NAMED = 5


def read(data: bytes) -> Extracted:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise Unreadable("encrypted" if error.err_code in _LOCKED else "damaged") from None
    pages, scanned = [], []
    try:
        for number, page in enumerate(document, 1):
            pages.append(list(_lines(page.get_textpage())))
            if not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                scanned.append(number)
            page.close()
    finally:
        document.close()
    if not any(pages):
        return Extracted(pages=len(pages), problem="scanned, with no text" if scanned else "")
    texts = [
        f"# {page_title(number)}\n\n{text or '[No text on this page.]'}"
        for number, text in enumerate(page_texts(pages), 1)
    ]
    return Extracted("\n\n".join(texts), len(pages), _scans(scanned))


def _scans(numbers: list[int]) -> str:
    if len(numbers) > _MOST_NAMED:
        return f"{len(numbers)} scanned pages"
    return f"scanned pages: {' '.join(map(str, numbers))}" if numbers else ""


def _lines(page: Any) -> Iterator[Line]:
    text = page.get_text_range(errors="replace")
    # Where the text is not one character for each glyph, it has to be read glyph by glyph.
    if len(text) != (count := page.count_chars()):
        text = "".join(chr(raw.FPDFText_GetUnicode(page, at)) for at in range(count))
    for line in _LINE.finditer(text):
        words = [word.span() for word in _WORD.finditer(text, *line.span())]
        if not words:
            continue
        size = min(_font_size(page, words[0][0]), _font_size(page, words[-1][1] - 1))
        runs: list[TextRun] = []
        for start, stop in words:
            word = TextRun(
                _plain(text[start:stop]), _box(page, start).left, _box(page, stop - 1).right
            )
            if runs and word.left - runs[-1].right < _cell_gap(page, text, start) * size:
                runs[-1] = TextRun(f"{runs[-1].text} {word.text}", runs[-1].left, word.right)
            else:
                runs.append(word)
        yield Line(runs, size, _box(page, words[0][0]).top, _box(page, words[-1][1] - 1).bottom)


def _cell_gap(page: Any, text: str, word: int) -> float:
    """How many times the font's size a word must be from the last, to be in another cell."""
    # Chinese has no gaps between words, so one that was not typed as a space counts sooner.
    if CHINESE.search(text, word - 2, word + 1) and raw.FPDFText_IsGenerated(page, word - 1) == 1:
        return _CHINESE_CELL_GAP
    return _CELL_GAP


def _plain(word: str) -> str:
    word = word.translate(_JOINED)
    return _LOOKALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), word)


def _box(page: Any, at: int) -> Any:
    box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(page, at, ctypes.byref(box))
    return box


def _font_size(page: Any, at: int) -> float:
    """As it is drawn: some programs set every font to one point, and scale the text."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(page, at, ctypes.byref(matrix))
    size: float = raw.FPDFText_GetFontSize(page, at) * math.hypot(matrix.c, matrix.d)
    return round(abs(size), 1)
