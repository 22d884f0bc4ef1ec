-- The rowid joins the process's id and the entry's seq. The store splits text
-- into words itself, so that both databases find the same entries.
CREATE VIRTUAL TABLE search USING fts5(words, content='', contentless_delete=1, detail=none, tokenize='ascii');
