package journal

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// Turn is one turn of an attached project.
type Turn struct {
	Number int64
	// Session is the thread that took it, and Runs holds its runs there, oldest first.
	Session *Snapshot
	Runs    []record.Run
}

// NumberTurn gives a run its number in the project.
func (tx *Tx) NumberTurn(run, turn int64) {
	tx.exec(`UPDATE runs SET turn = ? WHERE pid = ? AND run = ?`, turn, tx.id, run)
}

// LastTurn returns the highest number that a turn has, or zero.
func (tx *Snapshot) LastTurn() int64 { return tx.turnBefore(End) }

func (tx *Snapshot) turnBefore(number int64) int64 {
	return tx.number(`SELECT turn FROM runs WHERE turn > 0 AND turn < ? ORDER BY turn DESC LIMIT 1`, number)
}

// Turn returns the turn with a number, although it may have been pruned.
func (tx *Snapshot) Turn(number int64) (Turn, bool) {
	name, _ := first(column[string](tx.session,
		`SELECT p.name FROM runs r JOIN processes p ON p.id = r.pid WHERE r.turn > 0 AND r.turn = ? LIMIT 1`, number))
	session, ok := tx.Join(name)
	if !ok {
		return Turn{}, false
	}
	return Turn{Number: number, Session: session, Runs: session.runs(`turn > 0 AND turn = ? ORDER BY run`, number)}, true
}

// Turns yields the turns before a number that are still targets, newest first.
func (tx *Snapshot) Turns(before int64) iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		for number := tx.turnBefore(before); number != 0; number = tx.turnBefore(number) {
			turn, ok := tx.Turn(number)
			if ok && turn.Runs[0].FirstSeq >= turn.Session.P.Horizon && !yield(turn) {
				return
			}
		}
	}
}

// Sessions returns the threads that have taken turns, and have an entry from some time on. The
// one with the newest entry comes first.
func (tx *Snapshot) Sessions(since time.Time) (sessions []*Snapshot) {
	const query = `SELECT name FROM processes WHERE active >= ? AND id IN (SELECT pid FROM runs WHERE turn > 0) ORDER BY active DESC`
	for _, name := range column[string](tx.session, query, since.UnixMicro()) {
		if session, ok := tx.Join(name); ok {
			sessions = append(sessions, session)
		}
	}
	return sessions
}

// Extent returns the turn's own entries.
func (t Turn) Extent() (entries span.Set) {
	for _, run := range t.Runs {
		entries = entries.Union(t.Session.Extent(run))
	}
	return entries
}

// Describe returns the turn as one run, whose Number is the turn's.
func (t Turn) Describe() Run {
	whole := t.Session.Describe(t.Runs[0])
	for _, stored := range t.Runs[1:] {
		run := t.Session.Describe(stored)
		whole.Status = run.Status
		whole.Response = cmp.Or(run.Response, whole.Response)
		whole.ErrorType = run.ErrorType
		whole.Error = run.Error
		whole.Tools = append(whole.Tools, run.Tools...)
		whole.Files = append(whole.Files, slices.DeleteFunc(run.Files, func(name string) bool { return slices.Contains(whole.Files, name) })...)
		whole.MoreFiles = whole.MoreFiles || run.MoreFiles
	}
	whole.Number = t.Number
	return whole
}
