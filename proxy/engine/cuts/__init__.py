"""Cutting history: where a cut falls, and what stays in spite of it."""
