"""Deciding whether two wordings ask the same thing. Nothing here does any I/O."""
