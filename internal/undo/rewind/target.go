package rewind

import (
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// MinPrefix is the fewest hex digits that can stand for an id.
const MinPrefix = 6

const targetForms = "A target is run:N, run:N.K for its Kth call, an entry id or a prefix of one, or a time."

// Target returns the entry that a target names. One inside a commit of several
// writes means the first of them, since no view ever lay between.
func Target(tx *journal.Snapshot, target string) (journal.Entry, error) {
	e, err := find(tx, strings.TrimSpace(target))
	if err != nil {
		return e, err
	}
	var first int64
	switch kind, _ := record.ParseType(e.Type); kind {
	case record.TypeWrite:
		first = journal.Data[record.Write](tx, e).Batch
	case record.TypeSent:
		first = journal.Data[record.Sent](tx, e).Batch
	case record.TypeFileChange:
		change := journal.Data[record.FileChange](tx, e)
		first = max(change.Batch, change.Operation)
	default:
	}
	if first == 0 {
		first = e.Seq
	}
	return kept(tx, first, target)
}

// kept returns the entry at seq, if it is still a target.
func kept(tx *journal.Snapshot, seq int64, target string) (journal.Entry, error) {
	e, ok := tx.Entry(seq)
	if !ok || seq < tx.P.Horizon {
		return e, pruned(tx, target)
	}
	return e, nil
}

func pruned(tx *journal.Snapshot, what string) error {
	return fault.New(fault.EntryPruned, "%s of %s was pruned", what, tx.P.Name).
		WithHint("List the targets that remain with: unstitch runs %s", tx.P.Name)
}

func find(tx *journal.Snapshot, target string) (journal.Entry, error) {
	if strings.HasPrefix(target, "run:") {
		return findInRun(tx, target)
	}
	if at, err := time.Parse(time.RFC3339Nano, target); err == nil {
		return findTime(tx, at, target)
	}
	return findID(tx, target)
}

func findInRun(tx *journal.Snapshot, target string) (journal.Entry, error) {
	name, nth, err := splitCall(target)
	if err != nil {
		return journal.Entry{}, err
	}
	runs, err := findRuns(tx, name)
	if err != nil {
		return journal.Entry{}, err
	}
	if len(runs) > 1 {
		return journal.Entry{}, errRange(target)
	}
	return pointIn(tx, runs, nth, target)
}

func errRange(target string) error {
	return fault.New(fault.InvalidField, "%s is a range, and here a target is one point", target).WithHint("Name its first run, or revert the range.")
}

// splitCall reads run:N.K as run:N and K. K is zero for any other target.
func splitCall(target string) (run string, nth int, err error) {
	run, number, isCall := strings.Cut(target, ".")
	if !isCall || strings.HasPrefix(number, ".") {
		return target, 0, nil
	}
	nth, err = strconv.Atoi(number)
	if err != nil || nth < 1 {
		return "", 0, fault.New(fault.InvalidField, "%.60q does not name a call", target).WithHint("Write run:7.2 for the second call of run 7.")
	}
	return run, nth, nil
}

// pointIn returns the nth call of some runs, or for zero their first entry.
func pointIn(tx *journal.Snapshot, runs []record.Run, nth int, target string) (journal.Entry, error) {
	first, err := kept(tx, runs[0].FirstSeq, target)
	if err != nil || nth == 0 {
		return first, err
	}
	var calls []journal.Entry
	for _, run := range runs {
		calls = append(calls, tx.Within(tx.Extent(run), record.TypeToolCall)...)
	}
	if nth > len(calls) {
		return first, fault.New(fault.EntryNotFound, "there is no %s; that run made %s", target, printable.Count(len(calls), "call"))
	}
	return calls[nth-1], nil
}

// parseRuns reads run:N or run:N..M.
func parseRuns(target string) (lo, hi int64, err error) {
	from, to, isRange := strings.Cut(strings.TrimPrefix(target, "run:"), "..")
	if !isRange {
		to = from
	}
	lo, errLo := strconv.ParseInt(from, 10, 64)
	hi, errHi := strconv.ParseInt(strings.TrimPrefix(to, "run:"), 10, 64)
	if errLo != nil || errHi != nil || hi < lo || !strings.HasPrefix(target, "run:") {
		return 0, 0, fault.New(fault.InvalidField, "%.60q does not name a run", target).WithHint("Write run:7, or run:7..12 for a range.")
	}
	return lo, hi, nil
}

// findRuns returns the runs that a target names, which are at least one.
func findRuns(tx *journal.Snapshot, target string) ([]record.Run, error) {
	lo, hi, err := parseRuns(target)
	if err != nil {
		return nil, err
	}
	if runs := tx.Runs(lo, hi); len(runs) > 0 && lo >= 1 && hi <= tx.P.Runs {
		return runs, nil
	}
	return nil, fault.New(fault.EntryNotFound, "%s has no %s; it has had %d", tx.P.Name, target, tx.P.Runs).
		WithHint("List targets with: unstitch runs %s", tx.P.Name)
}

func findTime(tx *journal.Snapshot, at time.Time, target string) (journal.Entry, error) {
	e, ok := tx.FindTime(at)
	if !ok {
		return e, fault.New(fault.EntryNotFound, "%s has no entry at or after %s", tx.P.Name, target).
			WithHint("Check the time zone. List targets with: unstitch runs %s", tx.P.Name)
	}
	// The entry before the horizon is gone, so it may have been the one meant.
	if e.Seq == tx.P.Horizon && e.Timestamp.After(at) {
		if _, known := tx.Entry(e.Seq - 1); !known {
			return e, pruned(tx, "the time "+target)
		}
	}
	return e, nil
}

// Digits returns the hex digits of an id, or of a prefix of one.
func Digits(id string) string {
	return strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(id), "rewind-"), "-", "")
}

func findID(tx *journal.Snapshot, target string) (journal.Entry, error) {
	missing := fault.New(fault.EntryNotFound, "%s has no entry %.60q", tx.P.Name, target)
	list := "List targets with: unstitch runs " + tx.P.Name
	digits := Digits(target)
	if strings.Trim(digits, "0123456789abcdef") != "" {
		return journal.Entry{}, missing.WithHint("%s %s", targetForms, list)
	}
	if len(digits) < MinPrefix {
		return journal.Entry{}, missing.WithHint("The shortest prefix is %d characters, and a run is written run:N. %s", MinPrefix, list)
	}
	switch found := tx.FindPrefix(digits, 2); len(found) {
	case 1:
		return found[0], nil
	case 2:
		return journal.Entry{}, fault.New(fault.InvalidField, "%q starts both %s and %s", target, found[0].ID, found[1].ID).
			WithHint("Give more of the id.")
	}
	if id, whole := journal.ParseID(target); whole {
		if _, ok := tx.Operation(id); ok {
			return journal.Entry{}, pruned(tx, target)
		}
	}
	if tx.P.Pruned > 0 {
		list = "It may have been pruned. " + list
	}
	return journal.Entry{}, missing.WithHint("%s", list)
}

// Before returns the seq of a target, or the end of the journal for none.
func Before(tx *journal.Snapshot, target string) (int64, error) {
	if target == "" {
		return journal.End, nil
	}
	e, err := Target(tx, target)
	return e.Seq, err
}

func errRevertsCall(target string) error {
	return fault.New(fault.InvalidField, "%s is one call, and a revert takes out whole runs", target).
		WithHint("Go back to just before it with rewind, or pick its files with --path.")
}
