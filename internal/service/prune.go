package service

import (
	"cmp"
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// PruneOptions bounds the history.
type PruneOptions = undo.PruneOptions

// Pruned is what pruning removed, or would.
type Pruned = undo.Pruned

// Prune removes the old history of a process and of each of its threads, after writing it to
// archives in the data directory. It changes neither the view nor the effects, and keeps all
// that a rewind to any remaining target needs. One that is being rewound holds up no other.
func (s *Service) Prune(ctx context.Context, name string, opts PruneOptions) (Pruned, error) {
	threads, err := read(ctx, s, name, func(tx *journal.Snapshot) ([]string, error) { return tx.ThreadNames(), nil })
	if err != nil {
		return Pruned{}, err
	}
	var total Pruned
	var busy error
	for i, member := range append([]string{name}, threads...) {
		pruned, err := s.core.Prune(ctx, member, opts)
		switch {
		case err == nil:
		case fault.Is(err, fault.RewindBusy):
			busy = err
			continue
		case i > 0 && fault.Is(err, fault.ProcessNotFound):
			// It has been erased since it was listed.
		default:
			return total, err
		}
		total.Runs += pruned.Runs
		total.Entries += pruned.Entries
		total.Blobs += pruned.Blobs
		total.Archive = cmp.Or(total.Archive, pruned.Archive)
		if i > 0 && pruned.Runs > 0 {
			total.Threads++
		}
	}
	if busy != nil && total.Runs > 0 {
		busy = fault.As(busy).WithHint("The others are pruned. Try again for that one.")
	}
	return total, busy
}
