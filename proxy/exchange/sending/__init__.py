"""Send: calling the upstream, relaying its answer, and learning from how it counts."""
