-- Text is stored as bytes, since keys, paths and ids may hold a NUL. For
-- PostgreSQL the store translates the types.

CREATE TABLE identity (id BLOB NOT NULL);

CREATE TABLE processes (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    name BLOB NOT NULL UNIQUE,
    -- 1 while the process has work, so that a lost signal is noticed.
    busy INTEGER NOT NULL,
    doc  BLOB NOT NULL
);

-- talk and code are running totals, so a plan counts any range in two lookups.
-- data is JSON, or a zstd frame of it.
CREATE TABLE entries (
    pid  INTEGER NOT NULL,
    seq  INTEGER NOT NULL,
    id   BLOB NOT NULL,
    at   INTEGER NOT NULL,
    type INTEGER NOT NULL,
    run  INTEGER NOT NULL,
    talk INTEGER NOT NULL,
    code INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (pid, seq)
);
CREATE UNIQUE INDEX entries_by_id ON entries (pid, id);
CREATE INDEX entries_by_type ON entries (pid, type, seq);

-- The entries that are not live, by plane.
CREATE TABLE views (pid INTEGER NOT NULL, doc BLOB NOT NULL, PRIMARY KEY (pid));

CREATE TABLE operations (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, id BLOB NOT NULL, doc BLOB NOT NULL,
    PRIMARY KEY (pid, seq)
);
CREATE UNIQUE INDEX operations_by_id ON operations (pid, id);

CREATE TABLE runs (
    pid INTEGER NOT NULL, run INTEGER NOT NULL, event_id BLOB NOT NULL,
    first_seq INTEGER NOT NULL, last_seq INTEGER NOT NULL, window_from INTEGER NOT NULL,
    PRIMARY KEY (pid, run)
) WITHOUT ROWID;
CREATE UNIQUE INDEX runs_by_event ON runs (pid, event_id);

CREATE TABLE inbox (
    pid INTEGER NOT NULL, event_id BLOB NOT NULL, standing INTEGER NOT NULL,
    position INTEGER NOT NULL, trigger_id BLOB NOT NULL, doc BLOB NOT NULL,
    PRIMARY KEY (pid, event_id)
);
CREATE INDEX inbox_in_order ON inbox (pid, standing, position);

-- open is 1 while the outcome is unknown and nobody has resolved it, 2 once
-- compensated, 3 while a compensation has failed, and 4 while otherwise marked.
CREATE TABLE effects (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, id BLOB NOT NULL,
    open INTEGER NOT NULL, fingerprint BLOB NOT NULL, doc BLOB NOT NULL,
    PRIMARY KEY (pid, seq)
);
CREATE UNIQUE INDEX effects_by_id ON effects (pid, id);
CREATE INDEX effects_by_state ON effects (pid, open, seq);

CREATE TABLE claims (
    pid INTEGER NOT NULL, call_id BLOB NOT NULL, tool BLOB NOT NULL, once BLOB NOT NULL, day INTEGER NOT NULL,
    PRIMARY KEY (pid, call_id)
) WITHOUT ROWID;
CREATE INDEX claims_by_once ON claims (pid, tool, once);
CREATE INDEX claims_by_day ON claims (pid, tool, day);

CREATE TABLE sends (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, receiver BLOB NOT NULL, doc BLOB NOT NULL,
    PRIMARY KEY (pid, seq, receiver)
) WITHOUT ROWID;

CREATE TABLE topics (
    topic BLOB NOT NULL, pid INTEGER NOT NULL, trigger_id BLOB NOT NULL,
    PRIMARY KEY (topic, pid)
) WITHOUT ROWID;

CREATE TABLE receipts (pid INTEGER NOT NULL, ticket BLOB NOT NULL, answer BLOB NOT NULL, PRIMARY KEY (pid, ticket));

CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, doc BLOB NOT NULL);

-- Content is compressed with zstd, and named by the SHA-256 of its plain bytes.
CREATE TABLE blobs (hash BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (hash));

-- seq is the file change that needs the blob, or 0 for a deployment.
CREATE TABLE blob_refs (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, hash BLOB NOT NULL REFERENCES blobs (hash),
    PRIMARY KEY (pid, seq, hash)
) WITHOUT ROWID;
CREATE INDEX blob_refs_by_hash ON blob_refs (hash);

-- The tables from here on are indexes, which follow from the entries and views.

CREATE TABLE messages (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, run INTEGER NOT NULL, ordinal INTEGER NOT NULL,
    PRIMARY KEY (pid, seq)
) WITHOUT ROWID;

CREATE TABLE writes (
    pid INTEGER NOT NULL, plugin BLOB NOT NULL, name BLOB NOT NULL, seq INTEGER NOT NULL, deleted INTEGER NOT NULL,
    PRIMARY KEY (pid, plugin, name, seq)
) WITHOUT ROWID;

-- Each key's last live write.
CREATE TABLE state (
    pid INTEGER NOT NULL, plugin BLOB NOT NULL, name BLOB NOT NULL, seq INTEGER NOT NULL, deleted INTEGER NOT NULL,
    PRIMARY KEY (pid, plugin, name)
) WITHOUT ROWID;
CREATE INDEX state_by_seq ON state (pid, seq);
CREATE INDEX state_shown ON state (pid, seq) WHERE length(plugin) = 0 AND deleted = 0;

CREATE TABLE file_changes (
    pid INTEGER NOT NULL, path BLOB NOT NULL, seq INTEGER NOT NULL,
    PRIMARY KEY (pid, path, seq)
) WITHOUT ROWID;

-- The tool_result at seq read what the entry at written wrote.
CREATE TABLE reads (
    pid INTEGER NOT NULL, written INTEGER NOT NULL, seq INTEGER NOT NULL, run INTEGER NOT NULL,
    PRIMARY KEY (pid, written, seq)
) WITHOUT ROWID;
