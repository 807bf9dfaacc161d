-- Long-term memory. `wording` is a digest, by which a repeated fact is known.
CREATE TABLE memories (
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    wording TEXT NOT NULL,
    id TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL,
    created REAL NOT NULL,
    importance REAL NOT NULL,
    pinned INTEGER NOT NULL,
    PRIMARY KEY (tenant, "user", wording)
);

-- Digests of the requests that facts lately came from, so that resending one revives nothing.
CREATE TABLE memory_requests (
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    request TEXT NOT NULL,
    created REAL NOT NULL,
    PRIMARY KEY (tenant, "user", request)
);

-- An empty `session` means all of the tenant's sessions.
CREATE TABLE core_items (
    tenant TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (tenant, session, name)
);

-- History that the proxy keeps. `items` is a JSON list in the dialect's own format.
CREATE TABLE histories (
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    task TEXT NOT NULL,
    mode TEXT NOT NULL,
    dialect TEXT NOT NULL,
    expires REAL,
    items BLOB NOT NULL,
    PRIMARY KEY (tenant, session, "user", task, mode, dialect)
);
CREATE INDEX histories_by_expiry ON histories (expires) WHERE expires IS NOT NULL;
