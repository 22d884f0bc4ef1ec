-- A blob with empty data is a list of chunks, or a link.

-- The directory of content files, relative to a SQLite journal's own. It has one row at most.
CREATE TABLE content_dir (id INTEGER NOT NULL, path BLOB NOT NULL, PRIMARY KEY (id));

-- A chunk is compressed with zstd, and named by the SHA-256 of its plain bytes. It is in the
-- file, or else in data, and takes stored bytes there. No file's name is ever used again.
CREATE TABLE chunks (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    hash   BLOB NOT NULL UNIQUE,
    stored INTEGER NOT NULL,
    file   BLOB,
    data   BLOB
);

-- hash is null until a list is complete, and again once its blob is freed.
CREATE TABLE chunk_lists (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER NOT NULL,
    hash BLOB UNIQUE REFERENCES blobs (hash) ON DELETE SET NULL
);

-- start is where the chunk begins in the content.
CREATE TABLE chunk_uses (
    list  INTEGER NOT NULL REFERENCES chunk_lists (id),
    start INTEGER NOT NULL,
    chunk INTEGER NOT NULL REFERENCES chunks (id),
    PRIMARY KEY (list, start)
) WITHOUT ROWID;
CREATE INDEX chunk_uses_by_chunk ON chunk_uses (chunk);

-- How far the saving of a file has got. state is that of the SHA-256 at the list's end. A save
-- that is finished has a hash, and 0 for its list. at is in seconds.
CREATE TABLE saves (
    pid    INTEGER NOT NULL,
    resume BLOB NOT NULL,
    list   INTEGER NOT NULL,
    state  BLOB,
    hash   BLOB,
    at     INTEGER NOT NULL,
    PRIMARY KEY (pid, resume)
);

-- A hard link counts while its file has this size and mtime, which is in nanoseconds.
CREATE TABLE links (
    hash  BLOB NOT NULL REFERENCES blobs (hash) ON DELETE CASCADE,
    file  BLOB NOT NULL,
    size  INTEGER NOT NULL,
    mtime INTEGER NOT NULL,
    PRIMARY KEY (hash)
) WITHOUT ROWID;

-- The blobs that have been a side of a private change.
CREATE TABLE private_blobs (hash BLOB NOT NULL REFERENCES blobs (hash) ON DELETE CASCADE, PRIMARY KEY (hash)) WITHOUT ROWID;

-- The contents that a process's file changes name, and that the export it came from left out.
CREATE TABLE omitted (pid INTEGER NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (pid, hash)) WITHOUT ROWID;
