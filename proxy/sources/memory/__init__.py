"""Long-term memory: a user's facts, and the conversations that they asked to have remembered."""
