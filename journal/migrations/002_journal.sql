-- Schema 2 also lets entries and records have the types and fields that format 1 lacks,
-- which is why an older host must not open it.

-- The workers that share the journal. seen is in milliseconds, by the database's clock.
CREATE TABLE workers (identity BLOB NOT NULL, seen INTEGER NOT NULL, PRIMARY KEY (identity));

-- The Temporal namespace in which the journal's workflows last ran. It has one row at most.
CREATE TABLE namespace (name BLOB NOT NULL);

-- The held calls that are still to be made. It follows from the effects.
CREATE TABLE held (pid INTEGER NOT NULL, seq INTEGER NOT NULL, due INTEGER NOT NULL, PRIMARY KEY (pid, seq)) WITHOUT ROWID;
CREATE INDEX held_by_due ON held (pid, due, seq);

-- What the last scan of a process's workspace saw in each directory. The row with no dir
-- describes the index. Its contents are in blob_refs, at the greatest seq.
CREATE TABLE scans (pid INTEGER NOT NULL, dir BLOB NOT NULL, listing BLOB NOT NULL, PRIMARY KEY (pid, dir));

-- amounts is a JSON object, for a tool with max_total_per_day.
ALTER TABLE claims ADD COLUMN amounts BLOB;
