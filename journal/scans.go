package journal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// scanSeq marks the references of a scan's index. No entry is at it or after it, so they
	// are neither pruned nor exported.
	scanSeq = End
	// scanHeader is the path of the row that holds an index's [ScanState].
	scanHeader = ""
)

// ScanState describes a process's index of its workspace.
type ScanState struct {
	Workspace string `json:"workspace"`
	// Generation counts the scans that changed the index.
	Generation int64 `json:"generation"`
	// Loose reports that contents have been saved which the index may not name.
	Loose bool `json:"loose,omitempty"`
	// At is when the index was last changed.
	At time.Time `json:"at,omitzero"`
	// Skip is the text of .unstitchignore that is in force. A turn cannot change it for itself.
	Skip string `json:"skip,omitempty"`
}

// ScanState returns the zero state for a process that has no index.
func (tx *Snapshot) ScanState() ScanState {
	state, _ := first(docs[ScanState](tx.session, `SELECT listing FROM scans WHERE pid = ? AND dir = ?`, tx.id, scanHeader))
	return state
}

// SetScanState replaces the state of the index.
func (tx *Tx) SetScanState(state ScanState) { tx.SetScanListing(scanHeader, tx.encode(state)) }

// ScanIndex returns the listing of each directory.
func (tx *Snapshot) ScanIndex() map[string][]byte {
	index := map[string][]byte{}
	tx.each(func(scan scanner) {
		var dir string
		var listing []byte
		scan(&dir, &listing)
		if listing == nil {
			listing = []byte{}
		}
		index[dir] = listing
	}, `SELECT dir, listing FROM scans WHERE pid = ? AND dir <> ?`, tx.id, scanHeader)
	return index
}

// SetScanListing stores a directory's listing, or removes it if that is nil.
func (tx *Tx) SetScanListing(dir string, listing []byte) {
	if listing == nil {
		tx.exec(`DELETE FROM scans WHERE pid = ? AND dir = ?`, tx.id, dir)
		return
	}
	tx.exec(`INSERT INTO scans VALUES (?, ?, ?) ON CONFLICT (pid, dir) DO UPDATE SET listing = excluded.listing`, tx.id, dir, listing)
}

// PackedBlob is content that was compressed outside the transaction that stores it.
type PackedBlob struct {
	hash string
	data []byte
	// previous is set for content that may become a delta. Data is then not compressed yet.
	previous string
}

// PackBlob compresses content, whose hash the caller has worked out. Previous is as for
// [Tx.PutVersion].
func PackBlob(hash string, content []byte, previous string) PackedBlob {
	if mayBeDelta(content, previous) {
		return PackedBlob{hash, content, previous}
	}
	return PackedBlob{hash: hash, data: scanCompressor().EncodeAll(content, nil)}
}

// Size returns how many bytes the blob takes.
func (b PackedBlob) Size() int { return len(b.data) }

// KeepScanned stores contents for as long as the index needs them.
func (tx *Tx) KeepScanned(blobs []PackedBlob) {
	// In this order the inserts touch few pages, and two transactions do not deadlock.
	slices.SortFunc(blobs, func(a, b PackedBlob) int { return cmp.Compare(a.hash, b.hash) })
	for _, b := range blobs {
		if b.previous != "" {
			tx.PutVersion(b.data, b.previous)
		} else {
			tx.exec(`INSERT INTO blobs (hash, data) VALUES (?, ?) ON CONFLICT DO NOTHING`, b.hash, b.data)
		}
		tx.refer(scanSeq, b.hash)
	}
}

// keepLoose keeps content for the index, ahead of the scan's commit that will name it there.
func (tx *Tx) keepLoose(hash string) {
	tx.refer(scanSeq, hash)
	if state := tx.ScanState(); !state.Loose {
		state.Loose = true
		tx.SetScanState(state)
	}
}

// keepSaved is keepLoose for content that an earlier call has saved, unless it was freed since.
func (s *Store) keepSaved(ctx context.Context, owner, hash string) error {
	return s.Write(ctx, owner, func(tx *Tx) error {
		if !tx.HasBlob(hash) {
			return errOvertaken
		}
		tx.keepLoose(hash)
		return nil
	})
}

// ScannedHashes returns the contents that are kept for the index.
func (tx *Snapshot) ScannedHashes() []string {
	return column[string](tx.session, `SELECT hash FROM blob_refs WHERE pid = ? AND seq = ?`, tx.id, int64(scanSeq))
}

// ReleaseScanned lets go of contents that the index no longer names, and frees those that
// nothing else needs.
func (tx *Tx) ReleaseScanned(hashes []string) {
	for _, hash := range hashes {
		tx.exec(`DELETE FROM blob_refs WHERE pid = ? AND seq = ? AND hash = ?`, tx.id, int64(scanSeq), hash)
		tx.freeBlob(hash)
	}
}

// RunningCommands returns the processes that have a native command in flight.
func (s *Store) RunningCommands(ctx context.Context) ([]record.Process, error) {
	// One that is stuck may have a command too.
	all, err := s.list(ctx, `SELECT doc FROM processes WHERE busy > 0 AND busy IN (3, 4)`)
	return slices.DeleteFunc(all, func(p record.Process) bool { return p.Command() == nil }), err
}
