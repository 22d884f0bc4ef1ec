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

-- base is the blob that was the dictionary when this one was compressed, if any.
ALTER TABLE blobs ADD COLUMN base BLOB REFERENCES blobs (hash);
CREATE INDEX blobs_by_base ON blobs (base) WHERE base IS NOT NULL;

-- amounts is a JSON object, for a tool with max_total_per_day.
ALTER TABLE claims ADD COLUMN amounts BLOB;

-- agent is the id of a thread's agent, and 0 for an agent. active is the time of a thread's
-- newest entry. busy is now 2 while a call waits for approval, 3 while a step keeps failing, and
-- otherwise 4 while a command runs.
ALTER TABLE processes ADD COLUMN agent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE processes ADD COLUMN active INTEGER NOT NULL DEFAULT 0;
CREATE INDEX processes_by_agent ON processes (agent, active);
CREATE INDEX processes_busy ON processes (agent, active) WHERE busy > 0;

-- troubled is 1 while the process may be making no progress, without an operator having asked for that.
ALTER TABLE processes ADD COLUMN troubled INTEGER NOT NULL DEFAULT 0;
CREATE INDEX processes_troubled ON processes (id) WHERE troubled > 0;

-- The error entries of runs that have not been run again. It follows from the entries and views.
CREATE TABLE failures (
    pid INTEGER NOT NULL, seq INTEGER NOT NULL, run INTEGER NOT NULL, at INTEGER NOT NULL, undone INTEGER NOT NULL,
    PRIMARY KEY (pid, seq)
) WITHOUT ROWID;
INSERT INTO failures SELECT pid, seq, run, at, 0 FROM entries WHERE type = 12;
CREATE INDEX failures_live ON failures (at) WHERE undone = 0;

-- Runs and effects are listed across an agent and its threads. Here agent is the process's
-- own id if it is no thread. Claims are kept under that id too.
ALTER TABLE runs ADD COLUMN agent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN deployment INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET agent = pid, at = COALESCE((SELECT e.at FROM entries e WHERE e.pid = runs.pid AND e.seq = runs.first_seq), 0);
CREATE INDEX runs_by_agent ON runs (agent, at);

ALTER TABLE effects ADD COLUMN agent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE effects ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
UPDATE effects SET agent = pid, at = COALESCE((SELECT e.at FROM entries e WHERE e.pid = effects.pid AND e.seq = effects.seq), seq);
CREATE INDEX effects_by_agent ON effects (agent, at);
CREATE INDEX effects_open ON effects (agent, open, fingerprint) WHERE open > 0;
CREATE INDEX effects_to_settle ON effects (at) WHERE open IN (1, 3, 4);

-- status is the number of the status that users see. It is 0, for unknown, until a row of schema 1 is next written.
ALTER TABLE effects ADD COLUMN status INTEGER NOT NULL DEFAULT 0;
CREATE INDEX effects_by_status ON effects (agent, status, at);

-- An operation across threads has one id in all of them.
CREATE INDEX operations_anywhere ON operations (id);

CREATE TABLE deployments (pid INTEGER NOT NULL, number INTEGER NOT NULL, doc BLOB NOT NULL, PRIMARY KEY (pid, number));

-- All that remains of an erased process.
CREATE TABLE erasures (name BLOB NOT NULL, at INTEGER NOT NULL, actor BLOB NOT NULL);
CREATE INDEX erasures_by_name ON erasures (name);

-- What a process used on each day. An agent's rows count its threads too, and are spread over
-- several shards so that those need not wait for each other.
CREATE TABLE usage (
  pid INTEGER NOT NULL, day INTEGER NOT NULL, shard INTEGER NOT NULL,
  runs INTEGER NOT NULL, rewinds INTEGER NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL, cached INTEGER NOT NULL,
  PRIMARY KEY (pid, day, shard)
) WITHOUT ROWID;

-- seq is the process's newest entry when the receipt was written, with which it is pruned.
ALTER TABLE receipts ADD COLUMN seq INTEGER NOT NULL DEFAULT 0;
UPDATE receipts SET seq = COALESCE((SELECT MAX(e.seq) FROM entries e WHERE e.pid = receipts.pid), 0);
