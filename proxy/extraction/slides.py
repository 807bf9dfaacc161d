"""PowerPoint decks: each slide's text, tables, chart data and notes, under its number."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from proxy.extraction.formats import Extracted
from proxy.extraction.grids import table


def read(data: bytes) -> Extracted:
    parts = []
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        named = " ".join(title.text.split()) if title is not None else ""
        texts = list(_texts(shape for shape in slide.shapes if shape != title))
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            texts.append(f"Notes: {notes.text}")
        if named or any(texts):
            parts += [f"# Slide {number}: {named}".removesuffix(": "), *filter(None, texts)]
    return Extracted("\n\n".join(parts).replace("\v", "\n"))


def _texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text.strip()
        elif getattr(shape, "has_table", False):
            yield table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _chart(chart: Any) -> Iterator[str]:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        for plot in chart.plots:
            rows = [[each.name, *map(_figure, each.values)] for each in plot.series]
            yield table([[f"Chart {title}", *map(str, plot.categories)], *rows])
    except ValueError, NotImplementedError:  # a kind of chart that the library does not know
        yield title


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"
