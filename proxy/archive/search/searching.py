"""One search: the index names candidates, and their text settles it."""

from collections.abc import Iterator, Sequence

from proxy.archive.search import index, spans
from proxy.archive.search.texts import TextValues, is_long_enough_for_an_id, stored
from proxy.stores.database import Database, placeholders
from proxy.text.literal import Phrase

_PAGE = 200


class Search:
    """For a phrase, among the records that meet a condition on `records r`."""

    def __init__(
        self, database: Database, text: str, condition: str, values: Sequence[object]
    ) -> None:
        self._database, self._condition, self._values = database, condition, values
        self._phrase = Phrase(text, whole=False)
        with_ids = is_long_enough_for_an_id(self._phrase)
        self._texts = TextValues(self._phrase.is_in, any, with_ids=with_ids)
        self._lookup = index.Lookup(database, self._phrase.words)
        with database.reading() as connection:
            self._newest = spans.newest_seq(connection)

    def among(self, seqs: Sequence[int]) -> list[int]:
        """Those of these records that match, found by reading them."""
        if not seqs:
            return []
        condition = f"{self._condition} AND r.seq IN ({placeholders(len(seqs))})"
        with self._database.reading() as connection:
            records = stored(connection, condition, (*self._values, *seqs))
            verdicts = zip(records, self._texts.of(connection, records), strict=True)
        return [record.seq for record, holds in verdicts if holds]

    def onward_from(self, seq: int, newest_first: bool) -> Iterator[tuple[list[int], int]]:
        """The matches from this record to the end of its span, and how far each page reached."""
        around = [spans.span_around(seq, size) for size in spans.SIZES]
        found: Sequence[int]
        if span := next((each for each in around if each[-1] <= self._newest), None):
            found = self._lookup.candidates(span)
        else:
            found = span = range(around[-1].start, max(self._newest, seq) + 1)
        ahead = range(seq, span.start - 1, -1) if newest_first else range(seq, span.stop)
        found = sorted(filter(ahead.__contains__, found), reverse=newest_first)
        for start in range(0, len(found), _PAGE):
            page = found[start : start + _PAGE]
            yield self.among(page), page[-1]
        yield [], ahead[-1]
