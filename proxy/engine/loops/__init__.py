"""Shrinking tool loops: the parts of the `fold` step."""
