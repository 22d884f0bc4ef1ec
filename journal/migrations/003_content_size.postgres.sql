-- The stored size of all blobs and chunks. A running total would make writers wait for each other.
CREATE VIEW content_size AS SELECT CAST(
    (SELECT COALESCE(SUM(LENGTH(data)), 0) FROM blobs) + (SELECT COALESCE(SUM(stored), 0) FROM chunks) AS BIGINT) AS copied;
