-- Where each session ran, and its spend by day and model. These are worked out from what the session holds, after
-- every session is marked as not priced.
ALTER TABLE sessions ADD COLUMN project TEXT;
ALTER TABLE sessions ADD COLUMN branch TEXT;
ALTER TABLE sessions ADD COLUMN agent TEXT;
ALTER TABLE sessions ADD COLUMN subagent_of TEXT;
ALTER TABLE sessions ADD COLUMN context_tokens INTEGER;
ALTER TABLE sessions ADD COLUMN cost_partial BOOLEAN NOT NULL DEFAULT 0;
CREATE INDEX sessions_project ON sessions (project);
CREATE INDEX sessions_subagent_of ON sessions (subagent_of);
CREATE TABLE spend (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    usd REAL NOT NULL,
    estimated BOOLEAN NOT NULL,
    partial BOOLEAN NOT NULL,
    PRIMARY KEY (session, day, model)
) WITHOUT ROWID;
CREATE INDEX spend_day ON spend (day, usd, estimated, partial);
CREATE INDEX spend_model ON spend (model);
-- Earlier versions did not read a call's id or tier, nor the calls outside turns. The sessions' records still hold them.
UPDATE sessions SET priced = 0, cost_usd = NULL, partial_usage = 1;
DELETE FROM documents WHERE kind = 'cost';
-- Earlier versions indexed JSON with its escapes, so the search index is made again.
DELETE FROM passages;
INSERT OR IGNORE INTO unindexed SELECT key FROM pieces WHERE kind = 'messages';
