-- The index of the records from `start` up to `stop`: see archive/search/index.py. `unanswered`
-- lists those that had no outcome yet. It and `lanes` are null until the index is finished.
CREATE TABLE search_indexes (
    id INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    unanswered BLOB,
    lanes BLOB
);
CREATE INDEX search_indexes_by_span ON search_indexes (start, stop);

CREATE TABLE search_shards (
    index_id INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    sheet INTEGER NOT NULL,
    bits BLOB NOT NULL,
    PRIMARY KEY (index_id, shard, sheet)
);

-- `warnings` is a JSON list.
CREATE INDEX warned_responses ON responses (seq) WHERE LENGTH(warnings) > 2;
