"""The search engine: an index of passages, and their ranking against a question."""
