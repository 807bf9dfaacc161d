"""Context that the proxy holds: memory, anchors, providers and sessions."""
