package journal

// UsedBytes returns the size of a SQLite journal, less the pages that are free to be used again.
func (tx *Snapshot) UsedBytes() int64 {
	return tx.number(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
}

// ScannedBytes returns the size of the process's index and of the contents that are kept for it.
func (tx *Snapshot) ScannedBytes() int64 {
	// A content's hash is in four places, and a row and a page have their own overhead.
	const perContent = 400
	return tx.number(`SELECT COALESCE(SUM(LENGTH(listing)), 0) FROM scans WHERE pid = ?`, tx.id) +
		tx.number(`SELECT COALESCE(SUM(LENGTH(data) + ?), 0) FROM blob_refs JOIN blobs USING (hash) WHERE pid = ? AND seq = ?`, perContent, tx.id, int64(scanSeq))
}
