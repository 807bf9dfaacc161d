"""Long-term memory: what a user asked to have kept."""
