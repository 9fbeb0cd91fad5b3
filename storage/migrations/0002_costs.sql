-- `cost_usd` was a simulated input cost. It is now the bill, and is worked out again from what each session holds.
ALTER TABLE sessions ADD COLUMN priced BOOLEAN NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN cost_estimated BOOLEAN NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN hit_rate REAL;
-- Version 1 read only part of each reply's usage. The rest is in the records that its sessions keep.
ALTER TABLE sessions ADD COLUMN partial_usage BOOLEAN NOT NULL DEFAULT 0;
UPDATE sessions SET cost_usd = NULL, partial_usage = 1;
CREATE INDEX sessions_priced ON sessions (priced);
