package host

import (
	"context"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// maxConcerns is how many things each list of a [Concern] holds.
	maxConcerns = 10
	// A failed run is a concern for failureAge, while it is among its process's newest
	// maxFailures.
	failureAge  = 7 * 24 * time.Hour
	maxFailures = 100
)

// Concern is a process that needs an operator. Each list holds up to 10.
type Concern struct {
	// Status has the call that waits for approval, and the full counts of effects.
	Status Status `json:"status"`
	// Stuck reports that the process makes no progress, and that no operator asked for that.
	Stuck bool `json:"stuck"`
	// Held holds the calls that are made next.
	Held []Effect `json:"held"`
	// Open holds the newest effects that are in doubt, marked, or failed to compensate.
	Open []Effect `json:"open"`
	// Failed holds the newest runs that failed within a week, and were neither interrupted,
	// retried nor undone.
	Failed []Run `json:"failed"`
}

// Concerns returns the processes that need an operator, by name. After is an exclusive
// bound on the name. A limit of zero means 50.
func (h *Host) Concerns(ctx context.Context, after string, limit int) ([]Concern, error) {
	all, err := h.engine.Store.Processes(ctx)
	if err != nil {
		return nil, err
	}
	concerns := []Concern{}
	for _, p := range all {
		if p.Name <= after || len(concerns) == page(limit) {
			continue
		}
		c, err := h.concern(ctx, p.Name)
		if err != nil {
			return nil, err
		}
		if c.Stuck || c.Status.Approval != nil || len(c.Held)+len(c.Open)+len(c.Failed) > 0 {
			concerns = append(concerns, c)
		}
	}
	return concerns, nil
}

func (h *Host) concern(ctx context.Context, name string) (Concern, error) {
	status, err := h.Status(ctx, name)
	if err != nil {
		return Concern{}, err
	}
	return read(ctx, h, name, func(tx *journal.Snapshot) (Concern, error) {
		c := Concern{Status: status, Held: []Effect{}, Open: []Effect{}, Failed: failedRuns(tx)}
		gaveUp := tx.P.Paused && !tx.P.Stop && reachedMaxFailures(tx)
		c.Stuck = tx.P.Broken || gaveUp || status.Problem != "" || status.Waiting != nil
		for _, e := range tx.Held(maxConcerns) {
			if e.Exchange.Outcome == record.Held {
				c.Held = append(c.Held, engine.ShowEffect(tx, e))
			}
		}
		for _, e := range tx.OpenEffects(maxConcerns) {
			inFlight := e.Exchange.Outcome == record.Pending && tx.IsOpen(e.Run)
			if !inFlight {
				c.Open = append(c.Open, engine.ShowEffect(tx, e))
			}
		}
		return c, nil
	})
}

func reachedMaxFailures(tx *journal.Snapshot) bool {
	d, err := tx.Deployment(tx.P.Deployment)
	if err != nil {
		return false
	}
	most := d.Manifest.MaxConsecutiveFailures
	return most > 0 && tx.P.Failures >= most
}

func failedRuns(tx *journal.Snapshot) []Run {
	var numbers []int64
	failures := tx.Mark(tx.Newest(span.Range{tx.P.Horizon, tx.P.Head}, record.TypeFailure, maxFailures))
	for _, e := range slices.Backward(failures) {
		if len(numbers) == maxConcerns || time.Since(e.Timestamp) > failureAge {
			break
		}
		if e.Undone || journal.Data[record.Failure](tx, e).ErrorType == record.FailureInterrupted {
			continue
		}
		run, _ := tx.Run(e.Run)
		event, kept := tx.Event(run)
		if kept && !tx.Knows(rewind.Retried(event, run.Number).EventID) {
			numbers = append(numbers, run.Number)
		}
	}
	return describeRuns(tx, numbers)
}
