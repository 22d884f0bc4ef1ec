package journal

// UsedBytes returns the size of a SQLite journal and its content files, less the pages that are free
// to be used again. A link counts as its file's size, unless it is stale.
func (tx *Snapshot) UsedBytes() int64 {
	return tx.number(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`) +
		tx.number(`SELECT in_files FROM content_size`) +
		tx.linkedBytes()
}

// linkedBytes takes an index's word for its links, and looks at the others. So a file that grows
// is not counted again for each of the sizes that it had.
func (tx *Snapshot) linkedBytes() int64 {
	const indexed = `EXISTS (SELECT 1 FROM blob_refs r WHERE r.hash = links.hash AND r.seq = ?)`
	total := tx.number(`SELECT COALESCE(SUM(size), 0) FROM links WHERE `+indexed, int64(scanSeq))
	dir := tx.contentDir()
	for _, l := range collect(tx.session, scanLink, `SELECT file, size, mtime FROM links WHERE NOT `+indexed, int64(scanSeq)) {
		if l.counts(dir) {
			total += l.size
		}
	}
	return total
}

// ScannedBytes returns the size of the process's index and of the contents that are kept for it,
// those that are still being saved included.
func (tx *Snapshot) ScannedBytes() int64 {
	// A content's hash is in four places, and a row and a page have their own overhead.
	const perContent = 400
	const kept = `EXISTS (SELECT 1 FROM blob_refs r WHERE r.pid = ? AND r.seq = ? AND r.hash = l.hash)`
	seq := int64(scanSeq)
	listings := tx.number(`SELECT COALESCE(SUM(LENGTH(listing)), 0) FROM scans WHERE pid = ?`, tx.id)
	blobs := tx.number(`SELECT COALESCE(SUM(LENGTH(data) + ?), 0) FROM blob_refs JOIN blobs USING (hash) WHERE pid = ? AND seq = ?`, perContent, tx.id, seq)
	chunks := tx.number(`SELECT COALESCE(SUM(stored), 0) FROM chunks WHERE id IN (SELECT chunk FROM chunk_uses WHERE list IN (
		SELECT id FROM chunk_lists l WHERE `+kept+` UNION ALL SELECT list FROM saves WHERE pid = ?))`, tx.id, seq, tx.id)
	links := tx.number(`SELECT COALESCE(SUM(size), 0) FROM links l WHERE `+kept, tx.id, seq)
	return listings + blobs + chunks + links
}

// CopiedBytes returns the stored size of all content in the journal, but for links.
func (tx *Snapshot) CopiedBytes() int64 { return tx.number(`SELECT copied FROM content_size`) }
