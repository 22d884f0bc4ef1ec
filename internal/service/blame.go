package service

import (
	"context"
	"encoding/json"
	"fmt"
	"path"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// Blame says where a key's value or a file's content came from.
type Blame struct {
	// Kind is "key" or "file".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Value is a key's. It is nil if the key was deleted.
	Value json.RawMessage `json:"value,omitempty"`
	// Entry is the write, and nil for a value from the manifest.
	Entry *Entry `json:"entry,omitempty"`
	// Run is nil unless a run wrote it.
	Run *Run `json:"run,omitempty"`
	// Thread is the key of the thread that wrote it, if one did.
	Thread string `json:"thread,omitempty"`
	// Revert is the target that takes the write out, if it has not been pruned.
	Revert string `json:"revert,omitempty"`
}

// Blame returns the last live write of a key, or else of a path in the workspace. For an agent that
// is the newest in any of its threads, unless it has written the key itself.
func (s *Service) Blame(ctx context.Context, name, keyOrPath string) (Blame, error) {
	if name == Project {
		return s.blameInProject(ctx, keyOrPath)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (Blame, error) {
		newest, found := s.blameIn(tx, keyOrPath)
		if newest.Kind == "key" && newest.Entry != nil {
			return newest, nil
		}
		for _, threadName := range tx.Threads(journal.AllThreads, journal.End, maxBlamed) {
			thread, ok := tx.Join(threadName)
			if !ok {
				continue
			}
			if b, _ := s.blameIn(thread, keyOrPath); b.Entry != nil && (newest.Entry == nil || b.Entry.Timestamp.After(newest.Entry.Timestamp)) {
				newest, found = b, true
			}
		}
		if !found {
			return newest, fault.New(fault.NotFound, "no live write of %s made a key or file %.200q", name, keyOrPath).
				WithHint("A path is relative to the workspace. List the keys with: unstitch state %s", name)
		}
		return newest, nil
	})
}

// maxBlamed is how many of an agent's threads Blame looks through, the most recent first.
const maxBlamed = 10_000

// blameIn looks in one process.
func (s *Service) blameIn(tx *journal.Snapshot, keyOrPath string) (b Blame, found bool) {
	pointer := tx.Pointer(record.Key{Name: keyOrPath})
	b = Blame{Kind: "key", Name: keyOrPath, Value: tx.Value(pointer)}
	e, written := tx.Entry(pointer.Seq)
	if !written && b.Value == nil {
		b.Kind = "file"
		b.Name = path.Clean(keyOrPath)
		e, written = tx.FileAuthor(b.Name)
	}
	if !written {
		return b, b.Value != nil
	}
	b.Name = s.core.Store.ShownPath(b.Name)
	b.Thread = tx.P.Thread
	b.Entry = new(tx.Shown(e))
	b.Revert = e.ID
	if run, ok := tx.Run(e.Run); ok {
		b.Run = new(tx.Describe(run))
		b.Revert = fmt.Sprintf("run:%d", run.Number)
	}
	if e.Seq < tx.P.Horizon {
		b.Revert = ""
	}
	return b, true
}
