"""The `anchor` section of the settings."""

from proxy.core.options import Options


class AnchorOptions(Options):
    notes: bool = True
    """After each segment, a model sums it up and lists how it rendered names."""
    notes_model: str | None = None
    """By default, the request's own."""
