-- A row for each recent transaction that wrote, by which a host whose connection broke
-- finds out whether it committed. A row that is not done keeps it from committing later.
CREATE TABLE commits (id UUID PRIMARY KEY, done BOOLEAN NOT NULL, at TIMESTAMPTZ NOT NULL DEFAULT now());
