package journal

import (
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"hash"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// errOvertaken is for a save that has to look again at how far it has got.
var errOvertaken = fault.New(fault.Unavailable, "the saved content changed while more was added to it").WithHint("Try again.")

// save is large content on its way into the journal, over many transactions.
type save struct {
	// resume names it among its process's saves.
	resume string
	// list is zero until the first transaction, and size is how many bytes it holds.
	list int64
	size int64
	// state is that of the SHA-256 of those bytes.
	state []byte
	// hash is set once it is finished.
	hash string
}

// findSave returns how far a save has got. One whose blob has been freed is back at its start.
func (tx *Snapshot) findSave(resume string) save {
	found, ok := first(collect(tx.session, func(scan scanner) save {
		s := save{resume: resume}
		var hash []byte
		scan(&s.list, &s.size, &s.state, &hash)
		s.hash = string(hash)
		return s
	}, `SELECT s.list, COALESCE(l.size, 0), s.state, s.hash FROM saves s LEFT JOIN chunk_lists l ON l.id = s.list
		WHERE s.pid = ? AND s.resume = ?`, tx.id, resume))
	if !ok || found.hash != "" && !tx.HasBlob(found.hash) {
		return save{resume: resume}
	}
	return found
}

// digest returns the SHA-256 of what has been saved, ready for more.
func (s save) digest() (hash.Hash, error) {
	digest := sha256.New()
	if s.size == 0 {
		return digest, nil
	}
	return digest, digest.(encoding.BinaryUnmarshaler).UnmarshalBinary(s.state)
}

func hashOf(digest hash.Hash) string { return hex.EncodeToString(digest.Sum(nil)) }

// extendSave adds chunks, whose files are synced, to a save. Digest has had their bytes.
func (tx *Tx) extendSave(s save, dir contentDir, chunks []packedChunk, digest hash.Hash) (save, error) {
	if now := tx.findSave(s.resume); now.list != s.list || now.size != s.size || now.hash != "" {
		return s, errOvertaken
	}
	tx.recordContentDir(dir)
	if s.list == 0 {
		s.list = tx.number(`INSERT INTO chunk_lists (size) VALUES (0) RETURNING id`)
	}
	for _, chunk := range chunks {
		id := tx.putChunk(chunk)
		if id == 0 {
			return s, errOvertaken
		}
		tx.exec(`INSERT INTO chunk_uses VALUES (?, ?, ?)`, s.list, s.size, id)
		s.size += chunk.size
	}
	var err error
	if s.state, err = digest.(encoding.BinaryMarshaler).MarshalBinary(); err != nil {
		return s, err
	}
	tx.exec(`UPDATE chunk_lists SET size = ? WHERE id = ?`, s.size, s.list)
	tx.exec(`INSERT INTO saves (pid, resume, list, state, at) VALUES (?, ?, ?, ?, ?) ON CONFLICT (pid, resume)
		DO UPDATE SET list = excluded.list, state = excluded.state, hash = NULL, at = excluded.at`,
		tx.id, s.resume, s.list, s.state, time.Now().Unix())
	return s, nil
}

// finishSave makes a blob of a save's list, unless the journal has that content already.
func (tx *Tx) finishSave(s save, hash string) {
	if tx.addEmptyBlob(hash) {
		tx.exec(`UPDATE chunk_lists SET hash = ? WHERE id = ?`, hash, s.list)
	}
}

// addEmptyBlob adds the row of a blob whose content is elsewhere, and reports whether it is new.
func (tx *Tx) addEmptyBlob(hash string) bool {
	return tx.exec(`INSERT INTO blobs (hash, data) VALUES (?, '') ON CONFLICT DO NOTHING`, hash) > 0
}

// dropSaves forgets the process's saves, and frees the chunks that only they had.
func (tx *Tx) dropSaves() {
	if tx.exec(`DELETE FROM saves WHERE pid = ?`, tx.id) > 0 {
		tx.freeLists()
	}
}
