"""One file of a rewrite: its segments, what has been made of them, and its output."""

from dataclasses import dataclass

from proxy.cli.rewrite.checks import Rendition, checked
from proxy.cli.rewrite.expectations import Expectation
from proxy.cli.rewrite.files import MARKDOWN_SUFFIXES, FilePair
from proxy.cli.rewrite.journal import Journal
from proxy.cli.rewrite.segments import Cutter, Stretch
from proxy.cli.rewrite.shared import read_text
from proxy.core.body import digest
from proxy.core.model import Tokenizer


@dataclass(slots=True)
class Part:
    """A stretch in its place, with the best rendition so far."""

    start: int
    stretch: Stretch
    rendition: Rendition | None = None

    @property
    def is_done(self) -> bool:
        return self.rendition is not None and not self.rendition.flags

    @property
    def text(self) -> str:
        """What the output file gets."""
        return (
            self.rendition.output
            if self.rendition and self.rendition.is_usable
            else self.stretch.text
        )


class Manuscript:
    """A file that is being rewritten. Nothing is written before `begin`."""

    def __init__(self, files: FilePair, journal: Journal) -> None:
        self.source, self.target = files
        self._journal = journal
        text = read_text(self.source)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._found = list(journal.found_in(self.text))
        self._parts: list[Part] = []
        # Each output has its own session, so that the files of one task can run side by side.
        name = "".join(filter(str.isprintable, self.target.name[:100])).strip()
        self.session = f"{name}#{digest(bytes(self.target.resolve())).hex()[:6]}"

    @property
    def segments(self) -> list[Part]:
        """The parts that are for a model."""
        return [part for part in self._parts if not part.stretch.is_verbatim]

    def cut(self, tokens: int, tokenizer: Tokenizer, expected: Expectation) -> None:
        """Keep what the journal has that passes today's checks, and cut the rest afresh."""
        is_markdown = self.source.suffix.lower() in MARKDOWN_SUFFIXES
        cutter = Cutter(self.text, tokens, tokenizer, is_markdown=is_markdown)
        earlier = {}
        for start, entry in self._found:
            stretch = Stretch(entry.input, not entry.input.strip(), cutter.header_at(start))
            earlier[start] = Part(
                start, stretch, checked(stretch, entry.output, entry.record, expected)
            )

        self._parts, position = [], 0
        end = Part(len(self.text), Stretch("", is_verbatim=True))
        for done in [*(part for part in earlier.values() if part.is_done), end]:
            for stretch in cutter.stretches(position, done.start):
                old = earlier.get(position)
                self._parts.append(
                    old if old and old.stretch == stretch else Part(position, stretch)
                )
                position += len(stretch.text)
            self._parts.append(done)
            position += len(done.stretch.text)

    def line_of(self, part: Part) -> int:
        text = part.stretch.text
        return self.text.count("\n", 0, part.start + len(text) - len(text.lstrip())) + 1

    def begin(self) -> None:
        self._journal.start_with(self._found)

    def save(self, part: Part, rendition: Rendition) -> None:
        part.rendition = rendition
        self._journal.add(part.start, part.stretch.text, rendition.output, rendition.record)

    def write(self) -> None:
        """Write the output. The journal stays for as long as a segment is flagged."""
        text = "".join(part.text for part in self._parts)
        if not self.text.endswith(" "):
            text = text.rstrip(" ")
        data = text.replace("\r\n", "\n").replace("\n", self._newline).encode()
        self._journal.note_written(data)
        self.target.write_bytes(data)
        if all(part.is_done for part in self.segments):
            self._journal.file.unlink()
