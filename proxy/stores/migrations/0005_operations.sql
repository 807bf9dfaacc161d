CREATE TABLE client_keys (
    hash BLOB PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    rate INTEGER,
    created REAL NOT NULL,
    revoked REAL
);

-- For finding the records that a dead process left open.
CREATE INDEX open_records ON records (seq) WHERE state = 'open';

-- The readiness check writes a row and takes it back.
CREATE TABLE probes (data BLOB NOT NULL);
