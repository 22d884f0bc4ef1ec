package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// The attached programs of a journal share one workspace and one index of it. So a scan for
// one of them finds the changes of all, and each change goes to a call that was in flight.

const (
	// recentThreads is how many threads of each program are asked for calls in flight.
	recentThreads = 32
	// overdueAfter is how long a call may be silent. Its program may have been killed, and must
	// not take a person's changes for ever.
	overdueAfter = 15 * time.Minute
)

// AttachedAgents returns the names of the attached programs.
func (rec Recorder) AttachedAgents(ctx context.Context) (names []string, err error) {
	all, err := rec.Core.Store.Processes(ctx)
	for _, p := range all {
		if p.Attached != nil {
			names = append(names, p.Name)
		}
	}
	return names, err
}

// AttachedThreads returns the newest threads of each agent, the one that reported last first.
func AttachedThreads(tx *journal.Snapshot, agents []string, limit int) (threads []*journal.Snapshot) {
	for _, name := range agents {
		agent, ok := tx.Join(name)
		if !ok {
			continue
		}
		for _, name := range agent.Threads(journal.AllThreads, journal.End, limit) {
			if thread, ok := tx.Join(name); ok && thread.P.Attached != nil {
				threads = append(threads, thread)
			}
		}
	}
	slices.SortFunc(threads, func(a, b *journal.Snapshot) int { return b.P.Attached.Heard.Compare(a.P.Attached.Heard) })
	return threads
}

// claim is a call that may have changed files.
type claim struct {
	thread string
	record.Working
}

// claims returns the calls in flight that can change files, the newest first.
func claims(tx *journal.Snapshot, agents []string) (all []claim) {
	for _, thread := range AttachedThreads(tx, agents, recentThreads) {
		for _, call := range cmp.Or(thread.P.Open, &record.OpenRun{}).Working {
			if call.Writes && !call.Overdue {
				all = append(all, claim{thread.P.Name, call})
			}
		}
	}
	slices.SortFunc(all, func(a, b claim) int { return b.Began.Compare(a.Began) })
	return all
}

// finding is a scan of the attached programs' workspace that is still to be committed.
type finding struct {
	*placing.Scan
	agents []string
}

func (f *finding) isEmpty() bool { return f == nil || len(f.Changes)+len(f.Unsaved) == 0 }

// scanAttached scans the workspace of an attached agent, and runs commit in a transaction of
// that agent before anyone else can scan. Ending says that a call has just ended.
func (rec Recorder) scanAttached(ctx context.Context, agent string, ending bool, progress func(int), commit func(*journal.Tx, *finding) error) error {
	d, err := undo.Read(ctx, rec.Core, agent, func(tx *journal.Snapshot) (*manifest.Deployment, error) { return tx.Deployment(tx.P.Deployment) })
	if err != nil {
		return err
	}
	w, err := rec.Core.Files.Workspace(d)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	unlock, err := rec.Core.Files.Lock(ctx, w)
	if err != nil {
		return err
	}
	defer unlock()
	found := &finding{}
	if found.agents, err = rec.AttachedAgents(ctx); err != nil {
		return err
	}
	req, err := undo.Read(ctx, rec.Core, agent, func(tx *journal.Snapshot) (placing.ScanRequest, error) {
		inCall := ending || len(claims(tx, found.agents)) > 0
		return placing.ScanRequest{Process: agent, IndexOwner: indexOwner(tx, found.agents), InCall: inCall, Progress: progress}, nil
	})
	if err != nil {
		return err
	}
	if found.Scan, err = rec.Core.Files.Scan(ctx, w, req); err != nil {
		return err
	}
	return rec.Core.Store.Write(ctx, agent, func(tx *journal.Tx) error { return commit(tx, found) })
}

// indexOwner returns the agent that has the index, or else tx's own.
func indexOwner(tx *journal.Snapshot, agents []string) string {
	for _, name := range agents {
		if agent, ok := tx.Join(name); ok && agent.ScanState() != (journal.ScanState{}) {
			return name
		}
	}
	return tx.P.Name
}

// share is the part of a finding that goes to one call.
type share struct {
	changes []tree.Change
	unsaved []tree.Unsaved
}

// journal commits a finding, if there is one. Ending is the call of tx that has just ended,
// or nil. What no call can have changed is a person's, and is noted in tx.
func (f *finding) journal(tx *journal.Tx, ending *record.Working) error {
	if f == nil {
		return nil
	}
	calls := claims(tx.Snapshot, f.agents)
	if ending != nil {
		calls = slices.DeleteFunc(calls, func(c claim) bool { return c.thread == tx.P.Name && c.Index == ending.Index })
		calls = slices.Insert(calls, 0, claim{tx.P.Name, *ending})
	}
	// The last share is the person's.
	shares := make([]share, len(calls)+1)
	for _, change := range f.Changes {
		s := &shares[claimant(calls, change.Path)]
		s.changes = append(s.changes, change)
	}
	for _, unsaved := range f.Unsaved {
		s := &shares[claimant(calls, unsaved.Path)]
		s.unsaved = append(s.unsaved, unsaved)
	}
	return f.CommitWith(tx, func(site tree.Site) {
		process.EditsFound(tx, shares[len(calls)].changes)
		for i, call := range calls {
			thread, _ := tx.Join(call.thread)
			process.FilesFound(thread, thread.P.Open.Number, site, shares[i].changes, shares[i].unsaved)
			call.Overdue = time.Since(call.Began) > overdueAfter
			if len(shares[i].changes) > 0 {
				call.Took = true
				noteOverlap(thread, call, calls)
			}
			process.UpdateCall(thread, call.Working)
		}
	})
}

// claimant returns the first call that names a path, or else the first that can change any, or
// else the number of calls.
func claimant(calls []claim, path string) int {
	names := func(c claim) bool {
		return slices.ContainsFunc(c.Paths, func(named string) bool { return covers(path, named) })
	}
	for _, picks := range []func(claim) bool{names, func(c claim) bool { return len(c.Paths) == 0 }} {
		if i := slices.IndexFunc(calls, picks); i >= 0 {
			return i
		}
	}
	return len(calls)
}

// noteOverlap tells both sides if a call has been given changes that another session's may have made.
func noteOverlap(tx *journal.Tx, taker claim, calls []claim) {
	told := []string{taker.thread}
	for _, call := range calls {
		if len(taker.Paths)+len(call.Paths) > 0 || slices.Contains(told, call.thread) {
			continue
		}
		told = append(told, call.thread)
		other, _ := tx.Join(call.thread)
		const both = "A command of %q ran at the same time, so "
		process.NoteGap(tx, record.Scan{Gap: fmt.Sprintf(both+"some of these changes may be that one's.", other.P.Title())})
		process.NoteGap(other, record.Scan{Gap: fmt.Sprintf(both+"some changes of this turn may have been put down to that one.", tx.P.Title())})
	}
}

// Baseline saves the workspace of an attached agent as it is now.
func (rec Recorder) Baseline(ctx context.Context, agent string, progress func(files int)) error {
	return rec.scanAttached(ctx, agent, false, progress, func(tx *journal.Tx, found *finding) error { return found.journal(tx, nil) })
}

// disown keeps the files that an operation has just placed from being put down to another
// session's call in flight.
func (rec Recorder) disown(ctx context.Context, name string) {
	due, err := rec.hasCallsInFlight(ctx)
	if due {
		err = rec.scanAttached(ctx, record.AgentOf(name), false, nil, func(tx *journal.Tx, found *finding) error {
			thread, ok := tx.Join(name)
			if !ok {
				return nil
			}
			found.Changes = slices.DeleteFunc(found.Changes, func(change tree.Change) bool {
				last, known := thread.FileChangeBefore(change.Path, journal.End)
				return known && last.Run == 0 && journal.Data[record.FileChange](tx, last).After == change.After
			})
			return found.journal(tx, nil)
		})
	}
	if err != nil {
		rec.Core.Log.Warn("cannot scan the workspace after an operation", "process", name, "error", err)
	}
}
