-- The rowid joins the process's id and the entry's seq.
CREATE TABLE search (rowid BIGINT PRIMARY KEY, words TSVECTOR NOT NULL);
CREATE INDEX search_by_words ON search USING GIN (words);
