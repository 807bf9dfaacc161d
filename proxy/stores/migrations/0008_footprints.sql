-- What the model of a provider's cache goes by: see archive/prefixes.py. Older records have none.
ALTER TABLE records ADD COLUMN footprint BLOB;
ALTER TABLE records ADD COLUMN cache_long_write_tokens INTEGER;
