-- The findings of each kind, and their sum. NULL is not counted yet, so a change to the rules sets both to that again.
ALTER TABLE sessions ADD COLUMN trouble JSON;
ALTER TABLE sessions ADD COLUMN trouble_count INTEGER;
CREATE INDEX sessions_trouble_count ON sessions (trouble_count);
CREATE INDEX sessions_hit_rate ON sessions (hit_rate);
DROP INDEX sessions_worst;
CREATE INDEX sessions_worst ON sessions (coalesce(worst + trouble_count, worst, trouble_count));
