package rewind

import (
	"cmp"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// IsClient reports a process whose turns a program takes, with the host's guards and ledger.
func IsClient(tx *journal.Snapshot) bool {
	d, err := tx.Deployment(cmp.Or(tx.P.Agent, tx.P).Deployment)
	return err == nil && d.Manifest.Client != nil
}

// ErrClient refuses an event for such a process.
func ErrClient(p *record.Process) error {
	return fault.New(fault.InvalidState, "%s is a program that takes its own turns, so none can be started here", record.AgentOf(p.Name)).
		WithHint("Give the prompt to the program itself.")
}

// MarkOf returns what a client knows a run by, or "" if there is no such run or it was pruned.
func MarkOf(tx *journal.Snapshot, number int64) string {
	run, ok := tx.Run(number)
	if !ok {
		return ""
	}
	event, _ := tx.Event(run)
	return cmp.Or(event.Mark, event.EventID)
}

// wholeTurns adds to some runs the others of their turns. A client's turn that was resumed is several
// runs with one mark, and its prompt can only lose them all.
func wholeTurns(tx *journal.Snapshot, runs []record.Run) []record.Run {
	if !IsClient(tx) {
		return runs
	}
	whole := map[int64]record.Run{}
	for _, run := range runs {
		whole[run.Number] = run
		mark := MarkOf(tx, run.Number)
		for _, step := range []int64{-1, 1} {
			for number := run.Number + step; mark != "" && MarkOf(tx, number) == mark; number += step {
				whole[number], _ = tx.Run(number)
			}
		}
	}
	return slices.SortedFunc(maps.Values(whole), func(a, b record.Run) int { return cmp.Compare(a.Number, b.Number) })
}

// startOfTurn returns the first entry of the client's turn that an entry is in, or else that entry.
func startOfTurn(tx *journal.Snapshot, e journal.Entry) (journal.Entry, error) {
	run, ok := tx.Run(e.Run)
	if !ok || !IsClient(tx) {
		return e, nil
	}
	first := wholeTurns(tx, []record.Run{run})[0]
	return kept(tx, first.FirstSeq, runName(first.Number))
}
