-- Each request's place in its conversation, which goes by the `seq` of its first request.
-- Rows are added when someone looks: see archive/conversations/linking.py.
CREATE TABLE turns (
    seq INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    previous INTEGER
);
CREATE INDEX turns_by_conversation ON turns (conversation, seq);

-- The digests by which a later request finds the one that it continues. Only a `lasting` one
-- stays once that has happened.
CREATE TABLE turn_keys (
    digest INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    lasting INTEGER NOT NULL,
    PRIMARY KEY (digest, seq)
) WITHOUT ROWID;
CREATE INDEX turn_keys_by_turn ON turn_keys (seq);
