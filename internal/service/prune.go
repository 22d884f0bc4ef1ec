package service

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/undo"
)

// PruneOptions bounds the history. A run goes once it is past every bound that is set.
type PruneOptions struct {
	OlderThan time.Duration
	KeepRuns  int
	DryRun    bool
}

// Pruned is what pruning removed, or would.
type Pruned struct {
	// Runs counts those that stop being targets.
	Runs    int64 `json:"runs"`
	Entries int64 `json:"entries"`
	// Blobs and Archive are not set by a dry run.
	Blobs   int64  `json:"blobs_freed"`
	Archive string `json:"archive,omitempty"`
}

// Prune lets go of old history, after writing it to an archive in the data directory.
// It changes neither the view nor the effects, and keeps all that a rewind to any
// remaining target needs.
func (s *Service) Prune(ctx context.Context, name string, opts PruneOptions) (Pruned, error) {
	pruned, err := s.core.Prune(ctx, name, undo.PruneOptions(opts))
	return Pruned(pruned), err
}
