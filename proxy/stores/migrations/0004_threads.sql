-- What the estimate of provider caching goes by, so that it outlives a record's text.
ALTER TABLE records ADD COLUMN thread INTEGER NOT NULL DEFAULT 0;
ALTER TABLE records ADD COLUMN tokens_moving INTEGER NOT NULL DEFAULT 0;
