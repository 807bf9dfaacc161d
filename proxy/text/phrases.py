"""Looking quickly for turns of phrase in English and Chinese."""

import re


class Phrases:
    """Matches as the pattern `\\b(?:english)|chinese` would, in a fraction of the time.

    A pattern that opens on a set of characters is tried only where one of them stands.
    """

    def __init__(self, english: str, chinese: str) -> None:
        self._english, self._chinese = re.compile(rf"\W(?:{english})"), re.compile(chinese)

    def are_in(self, lowered: str) -> bool:
        if self._english.search(" " + lowered):
            return True
        return not lowered.isascii() and self._chinese.search(lowered) is not None
