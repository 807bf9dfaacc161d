"""Modes as data: their schema, the built-in ones, and lookup by name."""
