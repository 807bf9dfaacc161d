"""Folders of documents, and software projects."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from proxy.core.protocols import KeyValueStore
from proxy.extraction.formats import READERS, SAVE_AS, TEXT_READERS
from proxy.sources.options import FolderOptions
from proxy.sources.providers import Document
from proxy.sources.providers.contents import extracted_document, plain_document
from proxy.sources.providers.secrets import is_secret
from proxy.text.decoding import decode

_MOST_FILES = 20_000
_MOST_BYTES = 20 << 20
_LARGEST_EXTRACTED = 100 << 20
_LARGEST_SOURCE_FILE = 300_000
_NEVER_SOURCE = {"node_modules", "__pycache__", "site-packages"}
_OFFICE_LOCK = "~$"
"""Opens the name of the file that Office keeps beside an open document."""

_Ignores = Sequence[tuple[Path, GitIgnoreSpec]]


class FileProvider:
    """Reads a file again only when it has changed."""

    def __init__(self, options: FolderOptions, store: KeyValueStore) -> None:
        self._root, self._store = options.path, store
        self._is_project = options.type == "project"
        self._read: dict[tuple[Path, int, int], Document] = {}

    def fetch(self) -> Sequence[Document]:
        read, size = {}, 0
        for file in self._walk(self._root.resolve(), _inherited(self._root.resolve())):
            status = file.stat()
            version = (file, status.st_mtime_ns, status.st_size)
            read[version] = self._read.get(version) or self._document(file, status.st_size)
            size += len(read[version].text)
            if len(read) > _MOST_FILES or size > _MOST_BYTES:
                raise OSError(0, f"it has over {_MOST_FILES} files or {_MOST_BYTES >> 20} MB")
        self._read = read
        documents = list(read.values())
        return [_tree(documents), *documents] if self._is_project else documents

    def _walk(self, folder: Path, ignores: _Ignores) -> Iterator[Path]:
        ignores = [*_rules_in(folder), *ignores]
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            path = Path(entry.path)
            # A link could lead anywhere on the machine.
            if entry.is_symlink() or is_secret(entry.name) or _is_ignored(path, ignores):
                continue
            if entry.is_dir() and entry.name not in _NEVER_SOURCE:
                yield from self._walk(path, ignores)
            elif entry.is_file() and not entry.name.startswith(_OFFICE_LOCK):
                yield path

    def _document(self, file: Path, size: int) -> Document:
        name = os.fsencode(file.relative_to(self._root.resolve()).as_posix()).decode(
            errors="replace"
        )
        document = self._contents(file, name, size)
        # A project is full of images and data, but in a folder every document is meant to be read.
        return replace(document, problem="") if self._is_project else document

    def _contents(self, file: Path, name: str, size: int) -> Document:
        suffix = file.suffix.lower()
        reader = READERS.get(suffix) if size else None
        if self._is_project and reader in TEXT_READERS:
            reader = None  # there, HTML is source code
        if suffix in SAVE_AS:
            return Document(name, "", problem=f"save it as {SAVE_AS[suffix]}")
        largest = _LARGEST_EXTRACTED if reader else _MOST_BYTES
        if size > (_LARGEST_SOURCE_FILE if self._is_project else largest):
            return Document(name, "", problem="too large")
        try:
            data = file.read_bytes()
        except PermissionError:
            return Document(name, "", problem="no permission to read it")
        if reader:
            return extracted_document(name, data, reader, self._store)
        return plain_document(name, data)


def _rules_in(folder: Path) -> _Ignores:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(folder, GitIgnoreSpec.from_lines(decode(file.read_bytes(), file.name).splitlines()))]


def _inherited(root: Path) -> _Ignores:
    """The rules of the repository around `root`, unless they leave out `root` itself."""
    ignores: list[tuple[Path, GitIgnoreSpec]] = []
    for folder in (root, *root.parents):
        ignores += _rules_in(folder) if folder != root else []
        if (folder / ".git").exists():
            return [] if _is_ignored(root, ignores) else ignores
    return []


def _is_ignored(path: Path, ignores: _Ignores) -> bool:
    """As in git, the nearest file that has a rule for the path decides."""
    for folder, rules in ignores:
        verdict = rules.check_file(
            path.relative_to(folder).as_posix() + "/" * path.is_dir()
        ).include
        if verdict is not None:
            return verdict
    return False


def _tree(documents: Sequence[Document]) -> Document:
    """One line a folder, the shallowest first."""
    folders: dict[str, list[str]] = {}
    for document in documents:
        folder, _, name = document.name.rpartition("/")
        folders.setdefault(f"{folder or '.'}/", []).append(name)
    order = sorted(folders, key=lambda folder: (folder.count("/"), folder))
    return Document(
        "files", "\n".join(f"{at} {' '.join(folders[at])}" for at in order), pinned=True
    )
