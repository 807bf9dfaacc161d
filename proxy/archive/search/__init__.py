"""Finding a phrase in the archive."""
