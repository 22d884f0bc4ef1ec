-- work holds what a client's program is asked to run, until its answer has been read. pid is the agent's.
CREATE TABLE work (
  pid INTEGER NOT NULL,
  id BLOB NOT NULL,
  stage INTEGER NOT NULL,
  at INTEGER NOT NULL,
  tool TEXT NOT NULL,
  doc BLOB NOT NULL,
  PRIMARY KEY (pid, id)
);
