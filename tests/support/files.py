"""Documents as other programs write them."""

import io

import docx
import pptx
import xlsxwriter
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from tests.support.messages import prose

_CHINESE_FONT = "STSong-Light"
pdfmetrics.registerFont(UnicodeCIDFont(_CHINESE_FONT))


def pdf(*pages, **options):
    """Each page is a list of paragraphs, `# headings` and tables, which are lists of rows."""
    story = []
    for page in pages:
        story += [*map(_flowable, page), PageBreak()]
    file = io.BytesIO()
    SimpleDocTemplate(file, invariant=True, **options).build(story)
    return file.getvalue()


def _flowable(block):
    if not isinstance(block, str):
        return Table(block)
    size = 16 if block.startswith("# ") else 10
    style = ParagraphStyle("", fontSize=size, leading=1.2 * size, spaceAfter=size)
    if not block.isascii():
        style.fontName, style.wordWrap = _CHINESE_FONT, "CJK"
    return Paragraph(block.removeprefix("# "), style)


def report(length, facts):
    """A PDF of this many pages. `facts` has a sentence for some of them, by page number."""
    return pdf(*([prose(150, n), facts.get(n, ""), prose(100, -n)] for n in range(1, length + 1)))


def scan(*texts):
    """A PDF whose pages are pictures, apart from those that have a text."""
    file = io.BytesIO()
    canvas = Canvas(file, invariant=True)
    for text in texts:
        if text:
            canvas.drawString(72, 720, text)
        else:
            canvas.drawImage(ImageReader(Image.new("L", (60, 80), 200)), 0, 0, 595, 842)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word(*blocks):
    """The blocks are as on a page of `pdf`, and headings have levels."""
    document = docx.Document()
    for block in blocks:
        if not isinstance(block, str):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif block.startswith("#"):
            document.add_heading(block.lstrip("# "), block.index(" "))
        else:
            document.add_paragraph(block)
    return saved(document)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def deck(*slides):
    """Each slide is a title, a text and notes."""
    presentation = pptx.Presentation()
    for title, text, notes in slides:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
        slide.notes_slide.notes_text_frame.text = notes
    return saved(presentation)


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()
