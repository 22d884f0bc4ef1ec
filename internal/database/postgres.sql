CREATE SCHEMA IF NOT EXISTS unstitch;

CREATE TABLE IF NOT EXISTS unstitch.writes (id uuid PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());

CREATE TABLE IF NOT EXISTS unstitch.changes (write uuid NOT NULL, relation regclass NOT NULL, was text, became text);

CREATE INDEX IF NOT EXISTS changes_by_write ON unstitch.changes (write);

-- Only a trigger may add a row. NOT VALID lets a dump be restored.
ALTER TABLE unstitch.changes DROP CONSTRAINT IF EXISTS by_trigger, ADD CONSTRAINT by_trigger CHECK (pg_trigger_depth() > 0) NOT VALID;

-- Keeps a row as text that reads back as the same values, whatever the session has set.
CREATE OR REPLACE FUNCTION unstitch.capture() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 AS $$
BEGIN
  INSERT INTO unstitch.changes VALUES (current_setting('unstitch.write')::uuid, TG_RELID,
    CASE WHEN TG_OP <> 'INSERT' THEN record_out(OLD)::text END, CASE WHEN TG_OP <> 'DELETE' THEN record_out(NEW)::text END);
  RETURN NULL;
END $$;

-- Gives the server's own count of the rows that this session has changed, by table.
CREATE OR REPLACE FUNCTION unstitch.tally() RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
  RETURN (SELECT coalesce(jsonb_object_agg(oid, n), '{}') FROM (
    SELECT oid, pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) AS n
    FROM pg_class WHERE relkind = 'r' OFFSET 0) counts WHERE n > 0);
END $$;
