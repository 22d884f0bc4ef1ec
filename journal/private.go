package journal

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// emptyHash names no bytes. It hides nothing, and many files share it.
var emptyHash = tree.Hash(nil)

// referToSides keeps the content on both sides of a change, but for what an import came without.
func (tx *Tx) referToSides(seq int64, change tree.Change) {
	for _, hash := range []string{change.Before.Hash, change.After.Hash} {
		if hash == "" || tx.lacks(hash) {
			continue
		}
		tx.refer(seq, hash)
		if change.Private && hash != emptyHash {
			tx.exec(`INSERT INTO private_blobs VALUES (?) ON CONFLICT DO NOTHING`, hash)
		}
	}
}

// wasOmitted reports whether the export that the process came from left out some content.
func (tx *Snapshot) wasOmitted(hash string) bool {
	return tx.number(`SELECT 1 FROM omitted WHERE pid = ? AND hash = ?`, tx.id, hash) != 0
}

// lacks reports whether content is absent with good reason.
func (tx *Snapshot) lacks(hash string) bool { return tx.wasOmitted(hash) && !tx.HasBlob(hash) }

// IsPrivate reports whether some content has been on a side of a private change, of any process.
func (tx *Snapshot) IsPrivate(hash string) bool {
	return tx.number(`SELECT 1 FROM private_blobs WHERE hash = ?`, hash) != 0
}

// omits reports whether an export leaves out a blob: a link, or what is private. But a plugin, an
// image or instructions stay, whatever file has the same bytes.
func (tx *Snapshot) omits(hash string) bool {
	if _, linked := tx.link(hash); linked {
		return true
	}
	if !tx.IsPrivate(hash) && !tx.wasOmitted(hash) {
		return false
	}
	return tx.number(`SELECT 1 FROM blob_refs r WHERE r.hash = ? AND r.pid = ? AND r.seq <> ?
		AND NOT EXISTS (SELECT 1 FROM entries e WHERE e.pid = r.pid AND e.seq = r.seq AND e.type = ?) LIMIT 1`,
		hash, tx.id, int64(scanSeq), int(record.TypeFileChange)) == 0
}
