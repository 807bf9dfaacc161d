"""The formats that are read, and what reading one gives."""

import msgspec

EDITION = 1
"""Raise this when a reader's output changes, so that stored extractions are made again."""

READERS = {
    ".pdf": "pdf",
    ".docx": "word",
    ".docm": "word",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".pptx": "slides",
    ".pptm": "slides",
    ".html": "webpage",
    ".htm": "webpage",
    ".xhtml": "webpage",
    ".csv": "delimited",
    ".tsv": "delimited",
}
"""By suffix, the module of this package whose `read` takes such a file."""

TEXT_READERS = frozenset({"webpage", "delimited"})
"""Those whose files are text already."""

SAVE_AS = {
    ".doc": ".docx",
    ".odt": ".docx",
    ".rtf": ".docx",
    ".xls": ".xlsx",
    ".ods": ".xlsx",
    ".ppt": ".pptx",
    ".odp": ".pptx",
}
"""Formats that are not read, each with the nearest that is."""


class Extracted(msgspec.Struct, frozen=True):
    """What was read of one file."""

    text: str = ""
    pages: int = 0
    """Of a PDF."""
    problem: str = ""
    """Why all or some of the text is missing, in a few words."""


class Unreadable(Exception):
    """A reader knows why a file gives no text. The message is the cause."""
