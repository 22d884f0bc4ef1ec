package turn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/attach/transcript"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// overdueAfter is how long a call may be silent. Its program may have been killed, and must
	// not take a person's changes for ever.
	overdueAfter = 15 * time.Minute
	// formattingTime is how long after an edit another hook may still be at work on its file.
	formattingTime = 30 * time.Second
)

// claim is a call that may have changed files.
type claim struct {
	thread string
	record.Working
	// until is when it is known to have stopped, or zero. Refused says that it never ran.
	until   time.Time
	refused bool
}

// claims returns the calls in flight that can change files, the newest first.
func claims(tx *journal.Snapshot, agents []string) (all []claim) {
	for _, thread := range AttachedThreads(tx, agents, recentThreads) {
		for _, call := range cmp.Or(thread.P.Open, &record.OpenRun{}).Working {
			if call.Writes && !call.Overdue {
				all = append(all, claim{thread: thread.P.Name, Working: call})
			}
		}
	}
	slices.SortFunc(all, func(a, b claim) int {
		return b.Began.Compare(a.Began)
	})
	return all
}

// claimsOf returns the calls to which a finding's changes can go, in order.
func (f *finding) claimsOf(tx *journal.Tx) []claim {
	calls := claims(tx.Snapshot, f.agents)
	for i, call := range calls {
		thread, _ := tx.Join(call.thread)
		end := f.stopped(thread.Snapshot, call.Working)
		calls[i].until = end.At
		calls[i].refused = strings.Contains(end.Text, record.GuardSays)
	}
	if f.req.ending == nil {
		return calls
	}
	thread, known := tx.Join(f.req.ending.thread)
	if !known {
		return calls
	}
	ending, begun := f.req.ending.call.working(thread.P.Open)
	if !begun {
		return calls
	}
	ending.Paths = f.req.ending.call.Paths
	calls = slices.DeleteFunc(calls, func(c claim) bool { return c.thread == thread.P.Name && c.Index == ending.Index })
	return slices.Insert(calls, 0, claim{thread: thread.P.Name, Working: ending})
}

// stopped returns when a call stopped that has not reported its end, if that is known. Neither
// Esc nor a refused permission fires a hook.
func (f *finding) stopped(tx *journal.Snapshot, call record.Working) transcript.Ending {
	run, _ := tx.Run(tx.P.Open.Number)
	goesOn := record.AgentOf(tx.P.Name) == f.req.agent && slices.Contains([]Moment{CallBegan, CallEnded, Answered, Replied}, f.req.moment)
	switch {
	case call.Lingers && len(call.Paths) == 0:
		return transcript.Ending{}
	case call.Lingers && goesOn:
		return transcript.Ending{At: call.Began.Add(formattingTime)}
	case call.Lingers:
		// The turn may have been stopped, and a person have taken over.
		return transcript.Ending{At: call.Began}
	}
	var place struct {
		Transcript string `json:"transcript_path"`
	}
	event, _ := tx.Event(run)
	asked, found := tx.Find(tx.P.CallID(run.Number, call.Index))
	if !found || json.Unmarshal(event.Metadata, &place) != nil {
		return transcript.Ending{}
	}
	return transcript.CallEnded(place.Transcript, journal.Data[record.ToolCall](tx, asked).CallID)
}

// share is the part of a finding that goes to one call.
type share struct {
	changes []tree.Change
	unsaved []tree.Unsaved
}

// journal commits a finding, if there is one. What no call can have changed is a person's, and is
// noted in tx.
func (f *finding) journal(tx *journal.Tx) error {
	if f == nil {
		return nil
	}
	var stopped []claim
	err := f.CommitWith(tx, func(site tree.Site) {
		stopped = slices.DeleteFunc(f.attribute(tx, site, f.Changes, f.Unsaved), func(c claim) bool { return c.Lingers || c.until.IsZero() })
	})
	for _, call := range stopped {
		thread, _ := tx.Join(call.thread)
		result := record.ToolResult{Tool: call.Tool, Result: record.Quote(record.CutShort), Text: true, IsError: true, NotRun: call.refused}
		err = errors.Join(err, process.FinishCall(thread, call.Index, result))
	}
	return err
}

// attribute journals each change in the run of the call that made it, and returns the calls.
func (f *finding) attribute(tx *journal.Tx, site tree.Site, changes []tree.Change, unsaved []tree.Unsaved) []claim {
	calls := f.claimsOf(tx)
	// The last share is the person's.
	shares := make([]share, len(calls)+1)
	written := f.writeTimes()
	for _, change := range changes {
		at := f.Times[change.Path]
		if change.After.Absent() && written.explain(change.Path, at) {
			// Nothing says when it happened, and to restore it destroys nothing.
			at = time.Time{}
		}
		s := &shares[claimant(calls, change.Path, at)]
		s.changes = append(s.changes, change)
	}
	for _, path := range unsaved {
		s := &shares[claimant(calls, path.Path, time.Time{})]
		s.unsaved = append(s.unsaved, path)
	}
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
	return calls
}

// writeTimes holds the time of the last write in each directory.
type writeTimes map[string]time.Time

func (f *finding) writeTimes() writeTimes {
	last := writeTimes{}
	for _, change := range f.Changes {
		dir := path.Dir(change.Path)
		if at := f.Times[change.Path]; change.After.IsFile() && at.After(last[dir]) {
			last[dir] = at
		}
	}
	return last
}

// explain reports whether a deletion's time, which is its directory's, may be that of a write there.
func (w writeTimes) explain(deleted string, at time.Time) bool {
	return !w[path.Dir(deleted)].Before(at)
}

// claimant returns the first call that names a path, or else the first that can change any, or
// else the number of calls. One that had stopped by the time of the change is passed over.
func claimant(calls []claim, path string, at time.Time) int {
	names := func(c claim) bool {
		return slices.ContainsFunc(c.Paths, func(named string) bool { return covers(path, named) })
	}
	for _, picks := range []func(claim) bool{
		func(c claim) bool { return !c.Lingers && names(c) },
		func(c claim) bool { return !c.Lingers && len(c.Paths) == 0 },
		names,
		func(c claim) bool { return len(c.Paths) == 0 },
	} {
		i := slices.IndexFunc(calls, func(c claim) bool { return picks(c) && (c.until.IsZero() || !at.After(c.until)) })
		if i >= 0 {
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
		process.NoteGap(other, record.Scan{Gap: fmt.Sprintf(both+"some changes of this turn may have been attributed to that one.", tx.P.Title())})
	}
}
