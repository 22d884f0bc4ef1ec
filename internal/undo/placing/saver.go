package placing

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on what scans copy.
const (
	maxCopied = 10 << 30
	// reserve is what one scan may still copy of small files that have changed.
	reserve = 64 << 20
	// nearlyFull is the free space below which nothing more is copied.
	nearlyFull = 128 << 20
)

// DiskFullWarning is for a person, while [Room.DiskFull] holds.
const DiskFullWarning = "The disk is nearly full, so no more files are saved, and what changes now cannot be taken back."

// Room is how much more may be copied.
type Room struct {
	// Bytes is for any file, and Reserve for small ones that have changed.
	Bytes, Reserve int64
	// DiskFull says that nothing is.
	DiskFull bool
}

// Room returns what is left of 10 GiB and of a tenth of the free disk, for a journal that has
// copied some bytes. One that is not on this disk has no such bound.
func (pl *Placer) Room(copied int64) Room {
	free, err := datadir.FreeBytes(pl.DataDir)
	switch {
	case err != nil || pl.Shared:
		return Room{Bytes: maxCopied, Reserve: reserve}
	case free < nearlyFull:
		return Room{DiskFull: true}
	}
	return Room{Bytes: max(min(maxCopied, (free+copied)/10)-copied, 0), Reserve: reserve}
}

// saver keeps what one scan reads, for the process that has the index.
type saver struct {
	ctx   context.Context
	store *journal.Store
	req   ScanRequest

	mu    sync.Mutex
	batch []journal.PackedBlob
	bytes int
	saved int
}

// Save adds content to the batch, and stores a batch that is full. The last one is stored with
// the scan's commit.
func (s *saver) Save(hash string, content []byte, previous string) error {
	blob := journal.PackBlob(hash, content, previous)
	s.mu.Lock()
	s.batch = append(s.batch, blob)
	s.bytes += blob.Size()
	full := len(s.batch) >= batchFiles || s.bytes >= batchBytes
	s.mu.Unlock()
	if !full {
		return nil
	}
	return s.flush()
}

func (s *saver) flush() error {
	s.mu.Lock()
	batch := s.batch
	s.batch = nil
	s.bytes = 0
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := s.store.Write(s.ctx, s.req.IndexOwner, func(tx *journal.Tx) error {
		state := tx.ScanState()
		state.Loose = true
		tx.SetScanState(state)
		tx.KeepScanned(batch)
		return nil
	})
	if err == nil {
		s.count(len(batch))
	}
	return err
}

func (s *saver) count(files int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved += files
	if s.req.Progress != nil {
		s.req.Progress(s.saved)
	}
}

func (s *saver) SaveLarge(ctx context.Context, file *os.File, resume string) (string, error) {
	started := time.Now()
	hash, err := s.store.SaveLarge(ctx, s.req.IndexOwner, file, resume)
	if err == nil && time.Since(started) > time.Second {
		s.count(1)
	}
	return hash, err
}

func (s *saver) SaveHardLink(path, hash string) (bool, error) {
	err := s.store.SaveLink(s.ctx, s.req.IndexOwner, path, hash)
	if errors.Is(err, journal.ErrCannotLink) {
		return false, nil
	}
	return err == nil, err
}
