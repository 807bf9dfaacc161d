"""Frozen types, protocols and errors that every other layer shares."""
