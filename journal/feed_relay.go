package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// maxPayload is the most that pg_notify takes.
	maxPayload = 7999
	// maxNoticeText keeps a notice under maxPayload, although JSON may write a byte as six.
	maxNoticeText = 900
	// maxPending bounds the notices that wait while PostgreSQL is slow. More are dropped.
	maxPending = 10_000
	// batchInterval is the least time between two batches of notices.
	batchInterval = 20 * time.Millisecond
)

// notice is news of a process: a delta, or else a commit. Any notice may be lost.
type notice struct {
	// From tells the hosts apart, so that each can skip its own notices.
	From     string   `json:"from"`
	Name     string   `json:"name"`
	Revision revision `json:"revision,omitempty"`
	Delta    *Delta   `json:"delta,omitempty"`
	// After is the entry that a delta follows.
	After place `json:"after,omitzero"`
}

// relay carries notices between the hosts that share a PostgreSQL journal. They are sent
// after the commit, in batches, because PostgreSQL commits the transactions that notify
// one at a time.
type relay struct {
	db            *postgresDB
	channel, self string
	queued        signal
	log           func() hclog.Logger
	// listening is set while the notices of other hosts arrive.
	listening atomic.Bool

	mu      sync.Mutex
	pending []notice
	// newest holds the index in pending of each process's last notice.
	newest map[string]int
}

func newRelay(db *postgresDB, identity string, log func() hclog.Logger) *relay {
	return &relay{
		db: db, channel: "unstitch_" + identity, self: rand.Text(), log: log,
		queued: newSignal(), newest: map[string]int{},
	}
}

// enqueue never waits for the database.
func (r *relay) enqueue(n notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, ok := r.newest[n.Name]
	if ok && r.pending[i].absorb(n) {
		return
	}
	if len(r.pending) == maxPending {
		return
	}
	n.From = r.self
	r.newest[n.Name] = len(r.pending)
	r.pending = append(r.pending, n)
	r.queued.send()
}

// absorb makes n also say what the process's next notice says, if it can.
func (n *notice) absorb(next notice) bool {
	if n.Delta == nil && next.Delta == nil {
		n.Revision = next.Revision
		return true
	}
	if n.Delta == nil || next.Delta == nil {
		return false
	}
	if !next.Delta.follows(*n.Delta) || len(n.Delta.Text)+len(next.Delta.Text) > maxNoticeText {
		return false
	}
	n.Delta.Text += next.Delta.Text
	return true
}

// send sends batches until ctx ends, and then a last one.
func (r *relay) send(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-r.queued:
		case <-ctx.Done():
		}
		r.flush(ctx)
		sleep(ctx, batchInterval)
	}
	r.flush(ctx)
}

func (r *relay) flush(ctx context.Context) {
	r.mu.Lock()
	batch := r.pending
	r.pending = nil
	clear(r.newest)
	r.mu.Unlock()

	var payloads []string
	for _, n := range batch {
		payload, err := json.Marshal(n)
		if err == nil && len(payload) <= maxPayload {
			payloads = append(payloads, string(payload))
		}
	}
	if len(payloads) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
	defer cancel()
	// The poll makes up for a lost commit, and the reply's entry for a lost delta.
	_, _ = r.db.pool.Exec(ctx, `SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload`, r.channel, payloads)
}
