-- Why a check failed or is incomplete, by the check's name.
ALTER TABLE sessions ADD COLUMN gaps JSON;

CREATE TABLE alerts (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    mark TEXT NOT NULL,
    kind TEXT NOT NULL,
    position INTEGER,
    text TEXT NOT NULL,
    time REAL,
    read BOOLEAN NOT NULL,
    UNIQUE (session, mark)
);
CREATE INDEX alerts_read ON alerts (read);

-- The first release kept only the marks of its alerts. Without a time they are not listed, and are not raised again.
INSERT OR IGNORE INTO alerts (session, mark, kind, text, read)
SELECT documents.session, mark.value, '', '', 1
FROM documents, json_each(CAST(documents.value AS TEXT)) AS mark
WHERE documents.kind = 'alerts' AND documents.session IS NOT NULL AND json_valid(CAST(documents.value AS TEXT));
DELETE FROM documents WHERE kind = 'alerts';

CREATE TABLE trash (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    session_id TEXT,
    family TEXT,
    source TEXT,
    deleted REAL NOT NULL,
    data BLOB
);
CREATE INDEX trash_family ON trash (family);
