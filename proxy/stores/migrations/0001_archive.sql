CREATE TABLE secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL);

-- The figures of each request. Its text is in the tables below, so the two can expire apart.
CREATE TABLE records (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    task TEXT NOT NULL,
    dialect TEXT NOT NULL,
    mode TEXT NOT NULL,
    model TEXT NOT NULL,
    upstream TEXT NOT NULL,
    origin TEXT NOT NULL,
    parent TEXT,
    tokens_received INTEGER NOT NULL,
    tokens_sent INTEGER NOT NULL,
    state TEXT NOT NULL,
    status INTEGER,
    cache TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    planning_ms REAL,
    first_byte_ms REAL,
    total_ms REAL
);
CREATE INDEX records_by_parent ON records (parent) WHERE parent IS NOT NULL;

-- Each BLOB is a recipe: see archive/pieces.py.
CREATE TABLE prompts (
    seq INTEGER PRIMARY KEY,
    question TEXT NOT NULL,
    received BLOB NOT NULL,
    sent BLOB,
    plan BLOB NOT NULL,
    inputs BLOB NOT NULL,
    materials BLOB NOT NULL,
    translated BLOB
);

CREATE TABLE responses (
    seq INTEGER PRIMARY KEY,
    answer TEXT NOT NULL,
    error TEXT NOT NULL,
    warnings BLOB NOT NULL,
    notes BLOB NOT NULL,
    body BLOB NOT NULL
);

CREATE TABLE pieces (
    tenant TEXT NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (tenant, digest)
);
