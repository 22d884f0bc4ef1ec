-- Schema 2 also lets entries and records have the types and fields that format 1 lacks,
-- which is why an older host must not open it.

-- The workers that share the journal. seen is in milliseconds, by the database's clock.
CREATE TABLE workers (identity BLOB NOT NULL, seen INTEGER NOT NULL, PRIMARY KEY (identity));

-- The Temporal namespace in which the journal's workflows last ran. It has one row at most.
CREATE TABLE namespace (name BLOB NOT NULL);
