-- turn is a run's number in an attached project, and 0 for a hosted agent's run.
ALTER TABLE runs ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_turn ON runs (turn) WHERE turn > 0;
