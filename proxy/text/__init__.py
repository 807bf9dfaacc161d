"""Tokens, passages, ranking and embeddings: text work that knows nothing of requests."""
