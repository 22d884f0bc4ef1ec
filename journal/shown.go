package journal

import "github.com/unstitch-dev/unstitch/internal/record"

// A file's name is stored as it is, since a restore must be exact. If it holds a secret, that is
// redacted on the way to whoever looks at it.

// ShownPath returns a path as users may see it.
func (s *Store) ShownPath(path string) string {
	s.gate(&path)
	return path
}

// Shown returns an entry as users may see it.
func (tx *Snapshot) Shown(e Entry) Entry {
	if e.Type != record.TypeFileChange.String() {
		return e
	}
	change := Data[record.FileChange](tx, e)
	if shown := tx.store.ShownPath(change.Path); shown != change.Path {
		change.Path = shown
		e.Data = tx.encode(change)
	}
	return e
}
