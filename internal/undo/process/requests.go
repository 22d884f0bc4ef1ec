package process

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// MaxRequests is how many signalled requests can wait for one process.
const MaxRequests = 100

// NoteRequest records that a workflow run has queued a request, in place of any earlier note of it.
func NoteRequest(tx *journal.Tx, request record.QueuedRequest) error {
	ForgetRequest(tx, request.Ticket)
	if len(tx.P.Requests) >= MaxRequests {
		return fault.New(fault.QueueFull, "%d requests are waiting already", MaxRequests).
			WithHint("Ask for it again when they have been answered. One revert can name many runs.")
	}
	tx.P.Requests = append(tx.P.Requests, request)
	return nil
}

// ForgetRequest removes the note of a request that has been answered.
func ForgetRequest(tx *journal.Tx, ticket string) {
	tx.P.Requests = slices.DeleteFunc(slices.Clone(tx.P.Requests), func(r record.QueuedRequest) bool { return r.Ticket == ticket })
}
