package rewind

import (
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/journal"
)

const listTurns = "List the turns with: unstitch runs"

// ProjectTarget returns the entry that a target names in an attached project, and its session.
// There, run:N is the project's Nth turn.
func ProjectTarget(tx *journal.Snapshot, target string) (*journal.Snapshot, journal.Entry, error) {
	target = strings.TrimSpace(target)
	if strings.HasPrefix(target, "run:") {
		return findInTurn(tx, target)
	}
	if at, err := time.Parse(time.RFC3339Nano, target); err == nil {
		return findTimeInProject(tx, at)
	}
	for _, session := range tx.Sessions(time.Time{}) {
		e, err := Target(session, target)
		if !fault.Is(err, fault.EntryNotFound) {
			return session, e, err
		}
	}
	return nil, journal.Entry{}, fault.New(fault.EntryNotFound, "the project has no entry %.60q", target).WithHint("%s %s", targetForms, listTurns)
}

func findInTurn(tx *journal.Snapshot, target string) (*journal.Snapshot, journal.Entry, error) {
	name, nth, err := splitCall(target)
	if err != nil {
		return nil, journal.Entry{}, err
	}
	turns, err := findTurns(tx, name)
	if err != nil {
		return nil, journal.Entry{}, err
	}
	if len(turns) > 1 {
		return nil, journal.Entry{}, errRange(target)
	}
	e, err := pointIn(turns[0].Session, turns[0].Runs, nth, target)
	return turns[0].Session, e, err
}

// findTurns reads run:N or run:N..M, and returns at least one turn.
func findTurns(tx *journal.Snapshot, target string) (turns []journal.Turn, err error) {
	lo, hi, err := parseRuns(target)
	if err != nil {
		return nil, err
	}
	last := tx.LastTurn()
	if lo < 1 || hi > last {
		return nil, fault.New(fault.EntryNotFound, "the project has no %s; it has had %s", target, printable.Count(last, "turn")).WithHint(listTurns)
	}
	for number := lo; number <= hi; number++ {
		turn, ok := tx.Turn(number)
		if !ok || turn.Runs[0].FirstSeq < turn.Session.P.Horizon {
			return nil, fault.New(fault.EntryPruned, "turn %d is no longer kept", number).WithHint(listTurns)
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

func findTimeInProject(tx *journal.Snapshot, at time.Time) (first *journal.Snapshot, e journal.Entry, err error) {
	for _, session := range tx.Sessions(at) {
		own, ok := session.FindTime(at)
		if ok && didAnything(session, own.Seq) && (first == nil || own.Timestamp.Before(e.Timestamp)) {
			first, e = session, own
		}
	}
	if first == nil {
		return nil, e, fault.New(fault.EntryNotFound, "nothing has been recorded since %s", at.Local().Format(time.DateTime)).WithHint(listTurns)
	}
	e, err = Target(first, at.Format(time.RFC3339Nano))
	return first, e, err
}
