"""Which files a rewrite reads, and where their outputs go."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from proxy.core.errors import BadRequest

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd")
_TEXT_SUFFIXES = (*MARKDOWN_SUFFIXES, ".txt")
_MARK = ".rewritten"


class FilePair(NamedTuple):
    source: Path
    target: Path


class FileChoice(NamedTuple):
    pairs: list[FilePair]
    left_out: list[Path]
    """The files of a folder that are neither Markdown nor text."""


def choose_files(paths: Sequence[Path], output: Path | None) -> FileChoice:
    """`output` is a file if there is one file to read, and otherwise a folder."""
    pairs, left_out = [], []
    for path in paths:
        if path.is_dir():
            folder = _folder_for(path, output, is_alone=len(paths) == 1)
            for file in _files_in(path, output or folder):
                if file.suffix.lower() in _TEXT_SUFFIXES:
                    pairs.append(FilePair(file, folder / file.relative_to(path)))
                else:
                    left_out.append(file)
        elif output is None:
            pairs.append(FilePair(path, path.with_suffix(_MARK + path.suffix)))
        elif len(paths) > 1 or output.is_dir():
            pairs.append(FilePair(path, output / path.name))
        else:
            pairs.append(FilePair(path, output))
    if output is None:
        # The second time, `*.md` names the outputs of the first time too.
        targets = {pair.target for pair in pairs}
        pairs = [pair for pair in pairs if pair.source not in targets]
    if not pairs:
        raise BadRequest(f"{paths[0]} has no file that ends in {', '.join(_TEXT_SUFFIXES)}.")
    pairs = list(dict.fromkeys(pairs))
    _refuse_clashes(pairs)
    return FileChoice(pairs, left_out)


def _folder_for(folder: Path, output: Path | None, is_alone: bool) -> Path:
    named = folder.resolve() if folder.name in ("", "..") else folder
    if output is None:
        return named.parent / (named.name + _MARK)
    if output.resolve() == folder.resolve():
        raise BadRequest(f"{output} is an input. Name another folder with -o.")
    return output if is_alone else output / named.name


def _files_in(folder: Path, outputs: Path) -> Iterator[Path]:
    """Hidden files are passed over, and so are the outputs of this and earlier rewrites."""

    def is_input(path: Path) -> bool:
        is_output = _MARK in path.suffixes or path.resolve() == outputs.resolve()
        return not (is_output or path.name.startswith("."))

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in sorted(folders) if is_input(Path(parent, name))]
        files = (Path(parent, name) for name in sorted(names))
        yield from (file for file in files if is_input(file) and file.is_file())


def _refuse_clashes(pairs: list[FilePair]) -> None:
    sources = {pair.source.resolve() for pair in pairs}
    writers: dict[Path, Path] = {}
    for source, target in pairs:
        if target.resolve() in sources or (target.exists() and target.samefile(source)):
            raise BadRequest(f"{target} is an input. Name another output with -o.")
        if (first := writers.setdefault(target.resolve(), source)) != source:
            raise BadRequest(f"Both {first} and {source} would be written to {target}.")
