CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    family TEXT NOT NULL,
    title TEXT NOT NULL,
    title_key TEXT NOT NULL,
    keywords TEXT NOT NULL,
    format TEXT NOT NULL,
    source TEXT NOT NULL,
    parent TEXT,
    model TEXT,
    messages INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    started REAL,
    updated REAL NOT NULL,
    revision INTEGER NOT NULL,
    digest TEXT NOT NULL,
    checked BOOLEAN NOT NULL,
    sparkline JSON,
    onsets INTEGER,
    conflicts INTEGER,
    cost_usd REAL,
    worst INTEGER
);
CREATE INDEX sessions_family ON sessions (family);
CREATE INDEX sessions_title ON sessions (title_key);
CREATE INDEX sessions_updated ON sessions (updated);
CREATE INDEX sessions_messages ON sessions (messages);
CREATE INDEX sessions_tokens ON sessions (tokens);
CREATE INDEX sessions_cost ON sessions (cost_usd);
CREATE INDEX sessions_conflicts ON sessions (conflicts);
CREATE INDEX sessions_worst ON sessions (worst);
CREATE INDEX sessions_checked ON sessions (checked, updated);

CREATE TABLE pieces (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind TEXT NOT NULL,
    position INTEGER NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (session, kind, position)
);

CREATE TABLE tags (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (session, tag)
) WITHOUT ROWID;
CREATE INDEX tags_tag ON tags (tag);

CREATE TABLE documents (
    key INTEGER PRIMARY KEY,
    session INTEGER REFERENCES sessions ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL
);
CREATE INDEX documents_name ON documents (session, kind, name);

CREATE TABLE cache (
    namespace TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (namespace, key)
);

-- The search index. A piece of messages waits in `unindexed` until each of them has a passage.
CREATE TABLE unindexed (piece INTEGER PRIMARY KEY REFERENCES pieces ON DELETE CASCADE);
CREATE TABLE passages (
    key INTEGER PRIMARY KEY,
    piece INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE,
    session INTEGER NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX passages_piece ON passages (piece);
CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
CREATE TRIGGER piece_added AFTER INSERT ON pieces WHEN new.kind = 'messages' BEGIN
    INSERT INTO unindexed VALUES (new.key);
END;
CREATE TRIGGER passage_deleted AFTER DELETE ON passages BEGIN
    DELETE FROM words WHERE rowid = old.key;
END;
