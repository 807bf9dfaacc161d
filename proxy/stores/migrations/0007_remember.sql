-- The words of the user's from which a model drew a fact.
ALTER TABLE memories ADD COLUMN said TEXT NOT NULL DEFAULT '';

-- The turns of conversations that named `remember`. `identity`, `question` and `follows` are digests
-- of the turn, of what the user said, and of the turn before. A turn that was removed keeps them,
-- with no text and a `size` of 0, so that resent history does not bring it back.
CREATE TABLE remembered_turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    "user" TEXT NOT NULL,
    conversation TEXT NOT NULL,
    created REAL NOT NULL,
    size INTEGER NOT NULL,
    lasting REAL NOT NULL,
    identity TEXT NOT NULL,
    question TEXT NOT NULL,
    follows TEXT NOT NULL,
    day TEXT NOT NULL,
    said TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX remembered_in_order ON remembered_turns (tenant, "user", seq, size);
CREATE INDEX remembered_by_identity ON remembered_turns (tenant, "user", identity);
CREATE INDEX remembered_by_parent ON remembered_turns (tenant, "user", follows, question);
CREATE INDEX remembered_by_conversation ON remembered_turns (tenant, "user", conversation, seq);
CREATE INDEX remembered_by_lasting ON remembered_turns (tenant, "user", lasting, seq);
CREATE INDEX remembered_by_age ON remembered_turns (created);

-- Which turns have a word. `term` is a digest of tenant, user and stem.
CREATE TABLE remembered_terms (
    term INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    in_answer INTEGER NOT NULL,
    PRIMARY KEY (term, turn)
) WITHOUT ROWID;
CREATE INDEX remembered_terms_by_turn ON remembered_terms (turn);
