-- Every version of each task's global and anchor layers. `body` is their JSON.
CREATE TABLE anchors (
    tenant TEXT NOT NULL,
    task TEXT NOT NULL,
    version INTEGER NOT NULL,
    created REAL NOT NULL,
    note TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant, task, version)
);

-- What is kept of each finished segment. `input` is a digest, by which a retry is known.
CREATE TABLE anchor_segments (
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    task TEXT NOT NULL,
    session TEXT NOT NULL,
    mode TEXT NOT NULL,
    number INTEGER NOT NULL,
    input TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant, task, "user", session, mode, number)
);
CREATE INDEX anchor_segments_by_input
    ON anchor_segments (tenant, task, "user", session, mode, input, number);

-- How outputs first rendered each name. `term` is `source` in the form in which it is matched.
CREATE TABLE anchor_terms (
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    task TEXT NOT NULL,
    term TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (tenant, task, "user", term)
);
