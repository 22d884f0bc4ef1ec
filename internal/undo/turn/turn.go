// Package turn owns the turns that other programs take and only report: a turn's beginning,
// both ends of each call, and its end. Hooks and recorded commands are thin readers of it.
//
// Any report may be lost, so each is journaled whatever came before it, with a gap where
// something is missing.
package turn

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Recorder journals the reports of the programs that are attached to one project.
type Recorder struct{ Core *undo.Core }

// Moment is the step of a turn that a report is about.
type Moment int

// The moments.
const (
	Prompted Moment = iota + 1
	// Resumed is a prompt that the program gives itself, which goes on with an open turn.
	Resumed
	CallBegan
	CallEnded
	// Answered is a reply after which subagents go on working.
	Answered
	Replied
	// Failed and Left end a turn without a reply: for a cause, or because the session has ended.
	Failed
	Left
)

// Report is one step of an attached program.
type Report struct {
	Agent, Thread string
	Moment        Moment
	// Text is the prompt, the reply, the call's result or the cause of a failure.
	Text string
	// Metadata goes with a run that the report opens.
	Metadata json.RawMessage
	Call     ReportedCall
	// Progress is told how many files a long scan has saved so far.
	Progress func(files int)
	// Patience is how long its scan may copy files, or zero for as long as that takes.
	Patience time.Duration
	// Elsewhere holds changes that no scan can find. They go to a call as a scan's do.
	Elsewhere []tree.Unsaved
}

// ReportedCall is a tool call of an attached program.
type ReportedCall struct {
	// ID is the program's own, if it gives any. Key is the same at a call's two ends.
	ID, Key string
	Tool    string
	Args    json.RawMessage
	// Writes says that it can change files. Paths holds those that it reads or writes, if that
	// is known. They are relative to the workspace, or absolute if they lie outside it.
	Writes bool
	Paths  []string
	// Unseen says that it can do anything, and Background that it may go on after its end.
	Unseen, Background bool
	Failed             bool
	// Guard may be set at its beginning.
	Guard Guard
	// Temporary holds those of the paths that lie outside, and are not worth saving.
	Temporary []string

	decision Decision
}

// Attach makes an agent that stands for another program, which works in a directory.
func (rec Recorder) Attach(ctx context.Context, name, dir string) error {
	d := &manifest.Deployment{Manifest: manifest.Manifest{
		Name: name, Workspace: &manifest.Workspace{Path: dir, Protect: manifest.DefaultProtect()},
		Journal: manifest.Journal{Level: "full", RecoverOnStart: true},
	}}
	return rec.Core.Store.Upsert(ctx, name, func(tx *journal.Tx) error { return process.Attach(tx, d) })
}

// Observe journals a report, with what has changed in the workspace since the last one. For a
// prompt it returns what the program should be told of operations, if anything.
func (rec Recorder) Observe(ctx context.Context, r Report) (notice string, err error) {
	if err := rec.Recover(ctx); err != nil {
		return "", err
	}
	if r.Moment == Prompted {
		if err := rec.noteRemoval(ctx); err != nil {
			return "", err
		}
	}
	apply := func(agent *journal.Tx, found *finding) error {
		_, known := agent.Join(record.ThreadName(r.Agent, r.Thread))
		if !known && r.Moment > CallEnded {
			return nil
		}
		tx, err := agent.Thread(r.Thread)
		if err != nil {
			return err
		}
		if err := process.Hear(tx); err != nil {
			return err
		}
		if err := r.apply(tx, found); err != nil {
			return err
		}
		if r.Moment == Prompted || r.Moment == Resumed {
			notice = process.Tell(tx)
		}
		return nil
	}
	if (r.Moment == CallBegan || r.Moment == CallEnded) && !r.Call.Writes {
		err = rec.Core.Store.Write(ctx, r.Agent, func(tx *journal.Tx) error { return apply(tx, nil) })
	} else if err = rec.prepare(ctx, r); err == nil {
		req := r.scanRequest()
		if guard := r.Call.Guard; guard != nil {
			req.watch = guard.Watch()
			req.scanned = func(saved workspace.Index) { r.Call.decision = guard.Decide(saved) }
		}
		err = rec.scan(ctx, req, apply)
	}
	return notice, err
}

func (r Report) scanRequest() scanRequest {
	req := scanRequest{agent: r.Agent, moment: r.Moment, progress: r.Progress, patience: r.Patience, elsewhere: r.Elsewhere}
	if r.Moment == CallEnded {
		req.ending = &ending{thread: record.ThreadName(r.Agent, r.Thread), call: r.Call}
	}
	return req
}

// prepare opens what a report's scan may have changes for: a command that has ended in the
// background, after its turn.
func (rec Recorder) prepare(ctx context.Context, r Report) error {
	if r.Moment != Resumed {
		return nil
	}
	err := rec.Core.Store.Write(ctx, record.ThreadName(r.Agent, r.Thread), func(tx *journal.Tx) error {
		background := tx.P.Attached.Background
		if background == nil || tx.P.Open != nil {
			return nil
		}
		if err := r.beginTurn(tx, r.Text, true); err != nil {
			return err
		}
		return process.BeginCall(tx, *background, record.Working{Key: backgroundKey, Writes: true})
	})
	if fault.Is(err, fault.ProcessNotFound) {
		return nil
	}
	return err
}

// backgroundKey names the call that stands for a command's work between two runs of its turn.
const backgroundKey = "background"

func (r Report) apply(tx *journal.Tx, found *finding) error {
	if r.Moment == CallEnded {
		return r.endCall(tx, found)
	}
	if err := found.journal(tx); err != nil {
		return err
	}
	if found != nil {
		process.EndLingering(tx)
	}
	switch {
	case r.Moment == CallBegan:
		return r.beginCall(tx)
	case r.Moment == Prompted || r.Moment == Resumed && tx.P.Open == nil:
		if err := process.GiveUpTurn(tx, "the next prompt came"); err != nil {
			return err
		}
		return r.beginTurn(tx, r.Text, false)
	case r.Moment == Resumed:
		return endBackground(tx)
	case tx.P.Open == nil:
		return nil
	case r.Moment == Answered:
		return process.Answer(tx, r.Text)
	case r.Moment == Replied:
		return process.CompleteRun(tx, record.Reply{Response: r.Text})
	case r.Moment == Failed:
		return process.FailRun(tx, record.Failure{ErrorType: record.FailureAttached, Error: r.Text})
	}
	return process.GiveUpTurn(tx, r.Text)
}

func endBackground(tx *journal.Tx) error {
	call, ok := ReportedCall{ID: backgroundKey, Key: backgroundKey}.working(tx.P.Open)
	if !ok {
		return nil
	}
	return process.FinishCall(tx, call.Index, record.ToolResult{Tool: call.Tool, Result: record.Quote("it ended in the background"), Text: true})
}

// goesOn reports whether a call that comes with no prompt belongs to the session's last turn, as
// when another hook has told the program not to stop.
func (r Report) goesOn(tx *journal.Tx) bool {
	last, _ := tx.Run(tx.P.Runs)
	event, ok := tx.Event(last)
	return ok && bytes.Equal(event.Metadata, r.Metadata)
}

func (r Report) beginTurn(tx *journal.Tx, prompt string, goesOn bool) error {
	payload, err := record.Encode(record.Said{Text: prompt})
	if err != nil {
		return err
	}
	return process.BeginTurn(tx, record.Trigger{TriggerID: r.Agent, TriggerType: record.TriggerManual, Payload: payload, Metadata: r.Metadata}, goesOn)
}

func (r Report) beginCall(tx *journal.Tx) error {
	if tx.P.Open == nil {
		if err := r.beginTurn(tx, "(no prompt was seen)", r.goesOn(tx)); err != nil {
			return err
		}
	}
	c := r.Call
	working := record.Working{Key: c.Key, Writes: c.Writes}
	if c.Writes {
		working.Paths = c.Paths
	}
	call := record.ToolCall{Tool: c.Tool, Args: c.Args, CallID: c.ID, Unseen: c.Unseen, Leaves: c.decision.Leaves, Contained: c.decision.Contained}
	index := tx.P.Open.Calls
	if err := process.BeginCall(tx, call, working); err != nil || c.decision.Refusal == "" {
		return err
	}
	return process.FinishCall(tx, index, record.ToolResult{Tool: c.Tool, Result: record.Quote(c.decision.Refusal), Text: true, IsError: true, NotRun: true})
}

// working finds the call that a report ends. Without ids the key comes from the arguments,
// which another hook may have rewritten.
func (c ReportedCall) working(open *record.OpenRun) (record.Working, bool) {
	if open == nil {
		return record.Working{}, false
	}
	i := slices.IndexFunc(open.Working, func(w record.Working) bool { return w.Key == c.Key && !w.Lingers })
	if i < 0 && c.ID == "" {
		i = slices.IndexFunc(open.Working, func(w record.Working) bool { return w.Tool == c.Tool && !w.Lingers })
	}
	if i < 0 {
		return record.Working{}, false
	}
	return open.Working[i], true
}

func (r Report) endCall(tx *journal.Tx, found *finding) error {
	c := r.Call
	call, begun := c.working(tx.P.Open)
	// An interrupted call may report its end after its turn's. That alone is no new turn.
	if tx.P.Open == nil && tx.P.Runs > 0 && found.isEmpty() {
		return found.journal(tx)
	}
	if !begun {
		if err := r.beginCall(tx); err != nil {
			return err
		}
		call, _ = c.working(tx.P.Open)
	}
	if err := found.journal(tx); err != nil {
		return err
	}
	gap := func(format string) { process.NoteGap(tx, record.Scan{Gap: fmt.Sprintf(format, c.Tool)}) }
	if !begun && c.Writes {
		gap("The start of a %s call was not seen, so the changes that were attributed to it may include a person's.")
	}
	if call.Overdue {
		gap("A %s call took so long that some of its changes may have been kept as a person's.")
	}
	if c.Background {
		gap("A %s call went on in the background, so some of its later changes may be missing.")
	}
	result := record.ToolResult{Tool: c.Tool, Result: record.Quote(r.Text), Text: true, IsError: c.Failed}
	switch {
	case c.Failed:
	case c.Writes:
		process.FilesFound(tx, tx.P.Open.Number, tree.Site{}, nil, unaccounted(tx, c, found.Unsaved))
	default:
		result.Reads = reads(tx, c.Paths)
	}
	if err := process.FinishCall(tx, call.Index, result); err != nil {
		return err
	}
	if c.Background || c.Writes && !c.Failed && len(c.Paths) > 0 {
		call.Paths = c.Paths
		process.Linger(tx, call)
	}
	return nil
}

// unaccounted returns the paths that a call has written, and of which no scan has said anything.
func unaccounted(tx *journal.Tx, c ReportedCall, named []tree.Unsaved) (unsaved []tree.Unsaved) {
	for _, path := range c.Paths {
		last, _ := tx.FileChangeBefore(path, journal.End)
		switch {
		case tx.IsOpen(last.Run) || slices.ContainsFunc(named, func(u tree.Unsaved) bool { return covers(u.Path, path) }):
		case slices.Contains(c.Temporary, path):
			unsaved = append(unsaved, tree.Unsaved{Path: path, Why: tree.Temporary})
		case workspace.IsOutside(path):
			unsaved = append(unsaved, tree.Unsaved{Path: path, Why: "outside the workspace"})
		default:
			unsaved = append(unsaved, tree.Unsaved{Path: path, Why: "skipped, or written as it was"})
		}
	}
	return unsaved
}

// covers reports whether a path is another, or a directory that holds it. Some file systems
// ignore case, so a call may spell a name otherwise than a scan does.
func covers(path, other string) bool {
	path = strings.ToLower(strings.TrimSuffix(path, "/"))
	return path == "." || strings.HasPrefix(strings.ToLower(other)+"/", path+"/")
}

func reads(tx *journal.Tx, paths []string) (reads []record.Read) {
	for _, path := range paths {
		author, _ := tx.FileAuthor(path)
		reads = append(reads, record.Read{Path: path, Seq: author.Seq})
	}
	return reads
}

// NoteMissed journals that a report was lost, in the threads that may have sent it: the one
// that is named, those with a turn in flight, and the one that reported last. It reports false
// if there is no thread yet.
func (rec Recorder) NoteMissed(ctx context.Context, name, gap string) (noted bool, err error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return false, err
	}
	err = rec.Core.Store.Write(ctx, agents[0], func(tx *journal.Tx) error {
		for i, found := range AttachedThreads(tx.Snapshot, agents, recentThreads) {
			if i == 0 || found.P.Open != nil || found.P.Name == name {
				thread, _ := tx.Join(found.P.Name)
				process.NoteGap(thread, record.Scan{Gap: gap, Missed: true})
				noted = true
			}
		}
		return nil
	})
	return noted, err
}
