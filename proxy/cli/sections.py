"""Reading the original of a document that a prompt showed only in part."""

import re

import click

from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader
from proxy.archive.record import Outcome, Record
from proxy.core.errors import NotFound
from proxy.review.case import Case
from proxy.text.passages import width_for
from proxy.text.sections import DOCUMENT_TOKENS, document_id, document_in, sections

_DOCUMENT_ID = re.compile("[0-9a-f]{8}")


def read_section(archive: ArchiveReader, name: str, section: str) -> str:
    """`name` is a record's id or a document's. `section` is a number, `all`, or `list`."""
    try:
        documents = _documents(archive, archive.find(name))
    except NotFound:
        if not _DOCUMENT_ID.fullmatch(name):
            raise
        documents = _search(archive, name)
    if not documents:
        raise NotFound(f"The request {name} holds no document.")
    if section == "list":
        return "\n\n".join(_outline(*document) for document in documents.items())
    if len(documents) > 1:
        raise click.UsageError(
            f"The request holds several documents. Give one of these as ID: {', '.join(documents)}"
        )
    [(name, text)] = documents.items()
    if section == "all":
        return text
    parts, number = sections(text), section.removeprefix("§")
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= len(parts)):
        raise click.UsageError(
            f"--section takes `list`, `all` or, for {name}, a number from 1 to {len(parts)}."
        )
    part = parts[int(number) - 1]
    return text[part.start : part.stop]


def _documents(archive: ArchiveReader, record: Record) -> dict[str, str]:
    """By id: those that the prompt names, or failing that every long text."""
    prompt = archive.prompt(record)
    received = Case(record, prompt, Outcome()).received
    messages = received.with_pdfs_as_text(range(len(received))).messages
    texts = [document_in(message)[0] for message in messages if message.role != "system"]
    by_id = {document_id(text): text for text in texts}
    sent = prompt.sent.data if prompt.sent else b""
    named = {name.decode() for name in re.findall(rb"[Dd]ocument ([0-9a-f]{8})", sent)}
    return {name: text for name, text in by_id.items() if name in named} or {
        name: text for name, text in by_id.items() if len(text) >= width_for(text, DOCUMENT_TOKENS)
    }


def _search(archive: ArchiveReader, name: str) -> dict[str, str]:
    for listed in archive.select(Filter(search=f"document {name}")):
        if text := _documents(archive, listed.record).get(name):
            return {name: text}
    raise NotFound(f"No record or document has the id {name}. `ctxmode log` lists the records.")


def _outline(name: str, text: str) -> str:
    entries = (f"§{number} {part.title}" for number, part in enumerate(sections(text), 1))
    return "\n".join([f"Document {name}", *entries])
