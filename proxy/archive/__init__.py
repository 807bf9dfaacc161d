"""The record of every request: what came in, what was decided, sent and answered."""
