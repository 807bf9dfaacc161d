-- Users who were lately erased, so that a request which was under way stores nothing of them.
-- `subject` is a digest of the user's id. `wiped` is 0 until the files hold no trace of them.
CREATE TABLE erasures (
    tenant TEXT NOT NULL,
    subject TEXT NOT NULL,
    erased REAL NOT NULL,
    wiped INTEGER NOT NULL,
    PRIMARY KEY (tenant, subject)
);

-- The recipe of a large response, which then has an empty `body`. See archive/pieces.py.
ALTER TABLE responses ADD COLUMN recipe BLOB;

-- A session's core items belong to its user. An empty `user` means that none has had them yet.
ALTER TABLE core_items RENAME TO core_items_before_users;
CREATE TABLE core_items (
    tenant TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    "user" TEXT NOT NULL,
    CONSTRAINT core_items_key PRIMARY KEY (tenant, session, "user", name)
);
INSERT INTO core_items SELECT tenant, session, name, text, '' FROM core_items_before_users;
DROP TABLE core_items_before_users;
