package rewind

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// project plans an operation on the sessions of an attached project. They share their files, so
// it takes all that it touches in one commit.
type project struct {
	// tx is the process that was asked.
	tx  *journal.Snapshot
	req wire.Request
	// planners holds one for each session that changes, the target's first.
	planners []*planner
	// passed holds the later turns that an undo passes over, and that may have done harm.
	passed []journal.Turn
}

func planAttached(tx *journal.Snapshot, req wire.Request, head int64) (*Draft, error) {
	if req.Rerun {
		return nil, ErrAttached(tx.P)
	}
	j := &project{tx: tx, req: req}
	var err error
	switch {
	case req.Operation == wire.Undo && (req.Project || Mode(req) == Both):
		err = j.undo()
	case !req.Project:
		err = j.planSession(head)
	case req.Operation == wire.Rewind:
		err = j.rewind()
	case req.Operation == wire.Revert:
		err = j.revert()
	default:
		err = j.redo()
	}
	if err != nil {
		return nil, err
	}
	for _, p := range j.planners {
		p.narrow()
		p.followReads()
	}
	d, err := draft(j.planners)
	if err == nil {
		d.attached = true
		j.notePassed(d)
	}
	return d, err
}

// of returns a session's planner.
func (j *project) of(session *journal.Snapshot) *planner {
	i := slices.IndexFunc(j.planners, func(p *planner) bool { return p.tx.P.Name == session.P.Name })
	if i < 0 {
		i = len(j.planners)
		j.planners = append(j.planners, newPlanner(session, j.req, Mode(j.req)))
	}
	return j.planners[i]
}

// planSession plans for the one session that was named. An operation that it takes back is taken
// back in all the sessions that it changed.
func (j *project) planSession(head int64) error {
	p := j.of(j.tx)
	if err := p.plan(head); err != nil {
		return err
	}
	for _, op := range p.reversed {
		if err := j.reverseEverywhere(op.ID, p); err != nil {
			return err
		}
	}
	return nil
}

// reverseEverywhere takes an operation back in each session, but for one in which that is done.
func (j *project) reverseEverywhere(id uuid.UUID, done *planner) error {
	for _, session := range j.tx.Sessions(time.Time{}) {
		op, changed := session.Operation(id)
		if !changed || done != nil && done.tx.P.Name == session.P.Name {
			continue
		}
		reverse := j.of(session).reverse
		if j.req.Operation == wire.Redo {
			reverse = j.of(session).redo
		}
		if err := reverse(op); err != nil {
			return err
		}
	}
	return nil
}

// rewind takes every session back to the time of the target.
func (j *project) rewind() error {
	session, target, err := ProjectTarget(j.tx, j.req.TargetEntryID)
	if err != nil {
		return err
	}
	j.of(session).rewind(target, session.P.Head)
	for _, other := range j.tx.Sessions(target.Timestamp) {
		first, ok := other.FindTime(target.Timestamp)
		if !ok || other.P.Name == session.P.Name || !didAnything(other, first.Seq) {
			continue
		}
		first, err := Target(other, first.ID)
		if err != nil {
			return err
		}
		j.of(other).rewind(first, other.P.Head)
	}
	return nil
}

// didAnything reports whether a session has a turn, a change or an operation from seq on.
func didAnything(tx *journal.Snapshot, seq int64) bool {
	return slices.ContainsFunc([]record.Type{record.TypeTrigger, record.TypeFileChange, record.TypeRewind}, func(kind record.Type) bool {
		return len(tx.Newest(span.Range{seq, tx.P.Head}, kind, 1)) > 0
	})
}

func (j *project) revert() error {
	if Filters(j.req) {
		return j.revertPicked()
	}
	var turns []journal.Turn
	for _, target := range targets(j.req) {
		if strings.HasPrefix(target, "run:") && !strings.Contains(strings.ReplaceAll(target, "..", ""), ".") {
			named, err := findTurns(j.tx, target)
			if err != nil {
				return err
			}
			turns = append(turns, named...)
			continue
		}
		session, e, err := ProjectTarget(j.tx, target)
		if err != nil {
			return err
		}
		run, inRun := session.Run(e.Run)
		switch id, _ := journal.ParseID(e.ID); {
		case strings.HasPrefix(target, "run:"):
			err = errRevertsCall(target)
		case e.Type == record.TypeRewind.String():
			err = j.reverseEverywhere(id, nil)
		case inRun:
			turn, _ := j.tx.Turn(run.Turn)
			turns = append(turns, turn)
		default:
			err = fault.New(fault.InvalidField, "%s is a %s entry, which belongs to no turn", target, e.Type).WithHint("Go back to it with rewind.")
		}
		if err != nil {
			return err
		}
	}
	return j.take(turns)
}

func (j *project) revertPicked() error {
	for _, session := range j.tx.Sessions(j.req.Since) {
		runs := Picked(session, j.req)
		if len(runs) == 0 {
			continue
		}
		if err := j.of(session).takeRuns(runs); err != nil {
			return err
		}
	}
	if len(j.planners) == 0 {
		return fault.New(fault.NothingToUndo, "no turn of the project passes the filter").WithHint("List them with: unstitch runs")
	}
	return nil
}

func (j *project) take(turns []journal.Turn) error {
	slices.SortFunc(turns, func(a, b journal.Turn) int { return cmp.Compare(a.Number, b.Number) })
	for _, turn := range turns {
		if err := j.of(turn.Session).takeRuns(turn.Runs); err != nil {
			return err
		}
	}
	return nil
}

// redo takes back the project's latest operation that stands.
func (j *project) redo() error {
	var latest journal.Entry
	for _, session := range j.tx.Sessions(time.Time{}) {
		op, ok := Redoable(session)
		if e, kept := session.Entry(op.Seq); ok && kept && e.Timestamp.After(latest.Timestamp) {
			latest = e
		}
	}
	id, found := journal.ParseID(latest.ID)
	if !found {
		return fault.New(fault.NothingToRedo, "the project has no operation to redo")
	}
	return j.reverseEverywhere(id, nil)
}
