-- The stored size of all blobs and chunks, and the part of it that is in files. Hooks ask for
-- these, so they are running totals.
CREATE TABLE content_size (copied INTEGER NOT NULL, in_files INTEGER NOT NULL);
INSERT INTO content_size SELECT COALESCE(SUM(LENGTH(data)), 0), 0 FROM blobs;

CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE content_size SET copied = copied + LENGTH(new.data);
END;
CREATE TRIGGER blob_replaced AFTER UPDATE OF data ON blobs BEGIN
    UPDATE content_size SET copied = copied + LENGTH(new.data) - LENGTH(old.data);
END;
CREATE TRIGGER blob_deleted AFTER DELETE ON blobs BEGIN
    UPDATE content_size SET copied = copied - LENGTH(old.data);
END;

CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
    UPDATE content_size SET copied = copied + new.stored, in_files = in_files + new.stored * (new.file IS NOT NULL);
END;
CREATE TRIGGER chunk_replaced AFTER UPDATE ON chunks BEGIN
    UPDATE content_size SET
        copied = copied + new.stored - old.stored,
        in_files = in_files + new.stored * (new.file IS NOT NULL) - old.stored * (old.file IS NOT NULL);
END;
CREATE TRIGGER chunk_deleted AFTER DELETE ON chunks BEGIN
    UPDATE content_size SET copied = copied - old.stored, in_files = in_files - old.stored * (old.file IS NOT NULL);
END;
