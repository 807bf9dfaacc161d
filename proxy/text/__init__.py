"""Tokens, sentences, passages and sections: text work that knows nothing of requests."""
