package undo

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// forkPoint is where in its original a fork begins. An agent's threads are taken as they were at
// the same moment, and those that began later are left out.
type forkPoint struct {
	seq        int64
	deployment *manifest.Deployment
	threads    []journal.ForkPlan
	// histories takes each workspace back: the process's own under "", and under its key that of
	// each thread which has its own.
	histories map[string][]tree.History
}

func forkPointOf(tx *journal.Snapshot, fork Fork) (point forkPoint, err error) {
	if _, exists := tx.Join(fork.Name); exists {
		return point, fault.New(fault.ProcessExists, "there is already a process %q", fork.Name).WithHint("Choose another name.")
	}
	point.deployment, err = tx.Deployment(tx.P.Deployment)
	if err != nil {
		return point, err
	}
	var moment string
	point.seq, moment, err = forkMoment(tx, fork.Target)
	if err != nil {
		return point, err
	}
	point.histories = map[string][]tree.History{}
	workspace := point.deployment.Stored().Manifest.Workspace
	sharing := []*rewind.Part{{Histories: rewind.Since(tx, point.seq)}}
	for _, name := range tx.ThreadNames() {
		thread, ok := tx.Join(name)
		if !ok {
			continue
		}
		seq, err := seqAt(thread, moment)
		if err != nil {
			return point, err
		}
		if seq > 1 {
			origin := fork.Origin
			origin.Of = name
			origin.Unseen = unseenBy(origin, thread, seq)
			point.threads = append(point.threads, journal.ForkPlan{Name: thread.P.Thread, Origin: origin, Before: seq})
		}
		switch {
		case workspace == nil:
		case workspace.PerThread == "":
			sharing = append(sharing, &rewind.Part{Histories: rewind.Since(thread, seq)})
		case seq > 1:
			point.histories[thread.P.Thread] = rewind.Since(thread, seq)
		}
	}
	point.histories[""] = rewind.Merge(sharing)
	return point, nil
}

// forkMoment returns a target's seq, and its time as a target for the threads. That is empty for now.
func forkMoment(tx *journal.Snapshot, target string) (seq int64, moment string, err error) {
	if target == "" {
		return tx.P.Head + 1, "", nil
	}
	at, notTime := time.Parse(time.RFC3339Nano, target)
	if notTime == nil && tx.HasThreads() && at.Before(time.Now()) {
		// The agent itself may have done nothing since.
		seq, err = seqAt(tx, target)
		return seq, target, err
	}
	e, err := rewind.Target(tx, target)
	return e.Seq, e.Timestamp.Format(time.RFC3339Nano), err
}

// seqAt returns a process's first entry from a moment on, or else the one that it will write next.
func seqAt(tx *journal.Snapshot, moment string) (int64, error) {
	seq, err := rewind.Before(tx, moment)
	if fault.Is(err, fault.EntryNotFound) {
		return tx.P.Head + 1, nil
	}
	return min(seq, tx.P.Head+1), err
}

// unseenBy names the original's effects that stand, from turns that a fork before seq does not have.
func unseenBy(origin record.Fork, original *journal.Snapshot, seq int64) []string {
	if origin.NoEffects {
		return nil
	}
	unseen, _ := rewind.Unseen(original, span.Of(1, original.P.Head).Minus(original.Live(record.Conversation, seq)))
	return unseen
}
