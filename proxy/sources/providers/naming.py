"""Which of a provider's files a question asks for by name."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_LETTER = "[a-z0-9]"
_FEWEST_CHINESE = 3


class FileNames:
    """A file answers to its path, to its name, and to a name of several words with no suffix.

    One word, such as `returns`, is more often a subject than a file.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._files: dict[str, list[int]] = {}
        for number, path in enumerate(paths):
            file = PurePosixPath(_plain(path))
            names = {str(file), file.name} if file.suffix or file.parent.name else set()
            is_phrase = (
                not file.stem.isascii() and sum(map(_is_chinese, file.stem)) >= _FEWEST_CHINESE
            )
            if " " in file.stem or is_phrase:
                names.add(file.stem)
            for name in names:
                self._files.setdefault(name, []).append(number)

    def named_in(self, question: str) -> list[int]:
        """Their positions. Where one name holds another, as a path does, the longer counts."""
        text, named = _plain(question), []
        for name in sorted((name for name in self._files if name in text), key=len, reverse=True):
            text, found = re.subn(f"(?<!{_LETTER}){re.escape(name)}(?!{_LETTER})", "\n", text)
            if found:
                named += self._files[name]
        return list(dict.fromkeys(named))


def _plain(text: str) -> str:
    return _BETWEEN_WORDS.sub(" ", text.lower().replace("\\", "/"))


def _is_chinese(character: str) -> bool:
    return "\u4e00" <= character <= "\u9fff"
