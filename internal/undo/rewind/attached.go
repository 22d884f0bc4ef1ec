package rewind

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// ErrAttached refuses to give an event to an attached program.
func ErrAttached(p *record.Process) error {
	return fault.New(fault.InvalidState, "%s is attached, so its turns are recorded here and cannot be started here", record.AgentOf(p.Name)).
		WithHint("Give the prompt to the program itself.")
}

// LastChange returns the newest live change that a run made to a file before seq, if that run
// can still be taken out.
func LastChange(tx *journal.Snapshot, before int64) (journal.Entry, bool) {
	for _, live := range slices.Backward(span.Of(max(tx.P.Horizon, 1), min(before-1, tx.P.Head)).Minus(tx.Dead()[record.Files])) {
		for {
			found := tx.Newest(live, record.TypeFileChange, 1)
			if len(found) == 0 {
				break
			}
			e := found[0]
			if e.Run != 0 {
				return e, true
			}
			// An operation's changes follow its own entry.
			live[1] = min(e.Seq, cmp.Or(journal.Data[record.FileChange](tx, e).Operation, e.Seq)) - 1
		}
	}
	return journal.Entry{}, false
}

// describeUnseen says what the plan of an attached program cannot know.
func (p *planner) describeUnseen(plan *journal.Plan) {
	tx, undone := p.tx, p.undid()[record.Files]
	if tx.P.Attached == nil {
		return
	}
	warn := func(format string, args ...any) { plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...)) }
	if open := tx.P.Open; open != nil {
		warn("%s has not reported its end, and this ends it. If %s is still at work, stop it first.", label(tx, open.Number), record.AgentOf(tx.P.Name))
	}
	if len(undone) == 0 {
		return
	}
	for _, e := range tx.Within(undone, record.TypeToolCall) {
		call := p.callAt(e)
		if !call.opaque || call.onlyReads || call.stopped {
			continue
		}
		asked := journal.Data[record.ToolCall](tx, e)
		if call.unsure && asked.Leaves != "" {
			asked.Leaves += ", unless it was refused"
		}
		plan.Totals.Unseen++
		run, _ := tx.Run(e.Run)
		plan.Unseen = append(plan.Unseen, journal.UnseenCall{Run: e.Run, Turn: run.Turn, Tool: call.tool, Input: call.input, Leaves: asked.Leaves, Contained: asked.Contained})
	}
	plan.Unseen = Foremost(plan.Unseen, leaves)
	gaps := p.gaps(undone)
	plan.Warnings = append(plan.Warnings, gaps[:min(len(gaps), maxWarned)]...)
	if len(gaps) > maxWarned {
		warn("The record has %d more gaps.", len(gaps)-maxWarned)
	}
}

// leaves reports a call that is known to reach beyond what can be undone.
func leaves(call journal.UnseenCall) bool { return call.Leaves != "" }

// gaps returns the reasons for which the undone changes may not be exactly those of their runs.
func (p *planner) gaps(undone span.Set) (gaps []string) {
	tx := p.tx
	add := func(run int64, gap string) {
		if run != 0 && gap != "" {
			gap = label(tx, run) + ": " + gap
		}
		if gap != "" && !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	for _, e := range tx.Within(span.Of(undone[0][0], tx.P.Head), record.TypeScan) {
		scan := journal.Data[record.Scan](tx, e)
		if scan.Missed {
			add(0, scan.Gap)
		} else if undone.Has(e.Seq) {
			add(e.Run, scan.Gap)
		}
		if len(scan.Edited) == 0 {
			continue
		}
		if run, ok := tx.Run(tx.RunFrom(e.Seq)); ok && run.FirstSeq < e.Seq && undone.Has(run.FirstSeq) {
			add(run.Number, "Changed between its calls, so kept as a person's: "+listPaths(scan.Edited, maxNamed)+".")
		}
	}
	if open := tx.P.Open; open != nil && undone.Has(open.FirstSeq) {
		for _, call := range open.Working {
			add(open.Number, call.Gap())
		}
	}
	return gaps
}

// FilesNotice tells an attached program which files operations have changed after seq. Like
// [Notice], it holds no text of an undone run but paths.
func FilesNotice(tx *journal.Snapshot, seq int64) string {
	const most = 50
	if op, ok := tx.OperationBefore(journal.End); !ok || op.Seq <= seq {
		return ""
	}
	var paths []string
	net := map[string]tree.Change{}
	for _, e := range tx.Within(span.Of(seq+1, tx.P.Head), record.TypeFileChange) {
		change := journal.Data[record.FileChange](tx, e)
		if change.Operation == 0 || change.Displaced {
			continue
		}
		if earlier, ok := net[change.Path]; ok {
			change.Before = earlier.Before
		} else {
			paths = append(paths, change.Path)
		}
		net[change.Path] = change.Change
	}
	var takenBack, broughtBack []string
	deadThen := tx.DeadBefore(seq + 1)[record.Files]
	for _, path := range paths {
		change := net[path]
		author, live := tx.FileAuthor(path)
		switch {
		case tree.Shown(path) != path || change.Before == change.After || !change.Before.IsFile() && !change.After.IsFile():
		case live && author.Seq <= seq && deadThen.Has(author.Seq):
			broughtBack = append(broughtBack, path)
		default:
			takenBack = append(takenBack, path)
		}
	}
	if len(takenBack)+len(broughtBack) == 0 {
		return ""
	}
	notice := "[rewind notice] The user has changed files with unstitch since the last prompt. Read them again before you rely on them."
	if len(takenBack) > 0 {
		notice += "\n- Changes to these files were taken back: " + listPaths(takenBack, most) + "."
	}
	if len(broughtBack) > 0 {
		notice += "\n- Changes to these files, which had been taken back, stand again: " + listPaths(broughtBack, most) + "."
	}
	return notice
}
