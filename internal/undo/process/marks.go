package process

import (
	"cmp"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// A client keeps its own conversation, in which it knows each turn by a mark. This file keeps the
// marks of those that it has to leave out.

// noteUndone brings them up to date.
func noteUndone(tx *journal.Tx) {
	if isClient(tx) {
		tx.P.Undone = marksIn(tx.Snapshot, tx.Dead()[record.Conversation])
	}
}

// marksIn returns, by run, the marks of the turns among some entries. It adds those of undone turns
// that the journal no longer has, since the program's own conversation still holds them.
func marksIn(tx *journal.Snapshot, entries span.Set) map[int64]string {
	marks := map[int64]string{}
	for number, mark := range tx.P.Undone {
		if run, kept := tx.Run(number); !kept || run.FirstSeq < tx.P.Horizon {
			marks[number] = mark
		}
	}
	for _, e := range tx.Within(entries, record.TypeTrigger) {
		event := journal.Data[record.Trigger](tx, e)
		marks[e.Run] = cmp.Or(event.Mark, event.EventID)
	}
	return marks
}

// InheritUndone has a client's fork leave out the turns that its original did not have just before
// an entry. They are no runs of the fork's, so they get numbers below zero, and no two side by side.
func InheritUndone(fork *journal.Tx, original *journal.Snapshot, before int64) {
	if !rewind.IsClient(original) {
		return
	}
	marks := marksIn(original, span.Of(1, original.P.Head).Minus(original.Live(record.Conversation, before)))
	fork.P.Undone = map[int64]string{}
	for i, number := range slices.Sorted(maps.Keys(marks)) {
		fork.P.Undone[int64(2*(i-len(marks)))] = marks[number]
	}
}

// Marks returns those of the undone turns, oldest first. Around also has the turn on each side of
// them, or "" where that is not known.
func Marks(tx *journal.Snapshot) (undone, around []string) {
	byRun := maps.Clone(tx.P.Undone)
	for _, number := range slices.Sorted(maps.Keys(tx.P.Undone)) {
		undone = append(undone, tx.P.Undone[number])
		for _, beside := range []int64{number - 1, number + 1} {
			if byRun[beside] == "" {
				byRun[beside] = rewind.MarkOf(tx, beside)
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byRun)) {
		around = append(around, byRun[number])
	}
	return slices.Compact(undone), slices.Compact(around)
}
