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
	// Revert is the target that takes the write out, if it has not been pruned.
	Revert string `json:"revert,omitempty"`
}

// Blame returns the last live write of a key, or else of a path in the workspace.
func (s *Service) Blame(ctx context.Context, name, keyOrPath string) (Blame, error) {
	if name == Project {
		return s.blameInProject(ctx, keyOrPath)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (Blame, error) {
		pointer := tx.Pointer(record.Key{Name: keyOrPath})
		b := Blame{Kind: "key", Name: keyOrPath, Value: tx.Value(pointer)}
		e, written := tx.Entry(pointer.Seq)
		if !written && b.Value == nil {
			b.Kind, b.Name = "file", path.Clean(keyOrPath)
			if e, written = tx.FileAuthor(b.Name); !written {
				return b, fault.New(fault.NotFound, "no live write of %s made a key or file %.200q", name, keyOrPath).
					WithHint("A path is relative to the workspace. List the keys with: unstitch state %s", name)
			}
		}
		if !written {
			return b, nil
		}
		b.Name = s.core.Store.ShownPath(b.Name)
		b.Entry = new(tx.Shown(e))
		b.Revert = e.ID
		if run, ok := tx.Run(e.Run); ok {
			b.Run, b.Revert = new(tx.Describe(run)), fmt.Sprintf("run:%d", run.Number)
		}
		if e.Seq < tx.P.Horizon {
			b.Revert = ""
		}
		return b, nil
	})
}
