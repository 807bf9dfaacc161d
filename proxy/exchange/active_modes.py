"""The part of the settings that can change while the server runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proxy.core.protocols import Source
from proxy.modes.catalog import Catalog
from proxy.modes.suggestions import Suggestion


@dataclass(slots=True)
class ActiveModes:
    """The modes that are on offer now, and the sources that they use."""

    default: str
    catalog: Catalog
    sources: Mapping[str, Source]
    suggestions: Sequence[Suggestion]

    def reload(
        self, catalog: Catalog, sources: Mapping[str, Source], suggestions: Sequence[Suggestion]
    ) -> None:
        # A request that chose its mode a moment ago may still ask for a source that is now gone.
        self.sources = {**self.sources, **sources}
        self.catalog, self.suggestions = catalog, suggestions
