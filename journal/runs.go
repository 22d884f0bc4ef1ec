package journal

import (
	"cmp"
	"slices"
	"sort"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// AddRun takes the first event out of the inbox, and journals it as the start of the
// next run. Window is how many messages the run's prompt can hold, or zero for all.
func (tx *Tx) AddRun(window int, start record.Start) (record.Run, record.Trigger) {
	p := tx.P
	queued, ok := first(tx.Waiting(1))
	if !ok {
		tx.fail(corrupt("%s counts %d waiting events, and its inbox has none", p.Name, p.Queued))
	}
	event := queued.Event
	tx.exec(`DELETE FROM inbox WHERE pid = ? AND event_id = ?`, tx.id, event.EventID)
	p.Queued--
	p.Runs++
	run := record.Run{Number: p.Runs, EventID: event.EventID, Deployment: max(p.Number, 1)}
	run.FirstSeq = tx.Append(run.Number, event)
	run.At = p.Clock
	start.Invocation, start.EventID = run.Number, event.EventID
	tx.Append(run.Number, start)
	run.WindowFrom = run.FirstSeq
	if window != 1 && event.TriggerType != record.TriggerTool {
		run.WindowFrom = tx.windowFrom(window)
	}
	tx.putRun(run)
	return run, event
}

// EndRun makes the newest entry the last of a run.
func (tx *Tx) EndRun(number int64) {
	tx.exec(`UPDATE runs SET last_seq = ? WHERE pid = ? AND run = ?`, tx.P.Head, tx.id, number)
}

func (tx *Tx) putRun(r record.Run) {
	tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		tx.id, r.Number, r.EventID, r.FirstSeq, r.LastSeq, r.WindowFrom, tx.agentID, r.At, r.Deployment, r.Turn)
}

// IsOpen reports whether a run may still take a step.
func (tx *Snapshot) IsOpen(run int64) bool { return tx.P.Open != nil && tx.P.Open.Number == run }

// DropBodies lets go of the arguments and results of a run's tool calls. It is the one
// place where an entry changes after its commit.
func (tx *Tx) DropBodies(run span.Set) {
	const update = `UPDATE entries SET data = ? WHERE pid = ? AND seq = ?`
	for _, e := range tx.Within(run, record.TypeToolCall) {
		call := Data[record.ToolCall](tx, e)
		call.Args, call.Text, call.Opaque = nil, "", nil
		tx.exec(update, pack(tx.encode(call)), tx.id, e.Seq)
		tx.exec(`DELETE FROM search WHERE rowid = ?`, tx.searchKey(e.Seq))
	}
	for _, e := range tx.Within(run, record.TypeToolResult) {
		result := Data[record.ToolResult](tx, e)
		result.Result = nil
		result.Note = ""
		if len(result.Images) > 0 {
			result.Images = nil
			for _, hash := range column[string](tx.session, `DELETE FROM blob_refs WHERE pid = ? AND seq = ? RETURNING hash`, tx.id, e.Seq) {
				tx.freeBlob(hash)
			}
		}
		tx.exec(update, pack(tx.encode(result)), tx.id, e.Seq)
		tx.exec(`DELETE FROM search WHERE rowid = ?`, tx.searchKey(e.Seq))
	}
}

// Run returns where a run lies.
func (tx *Snapshot) Run(number int64) (record.Run, bool) { return first(tx.Runs(number, number)) }

// Runs returns the runs with numbers from lo to hi.
func (tx *Snapshot) Runs(lo, hi int64) []record.Run {
	return tx.runs(`run BETWEEN ? AND ? ORDER BY run`, lo, hi)
}

// RunFrom returns the number of the first run that ends at or after seq, which is
// that of the next run if none does.
func (tx *Snapshot) RunFrom(seq int64) int64 {
	return int64(sort.Search(int(tx.P.Runs), func(i int) bool {
		run, _ := tx.Run(int64(i) + 1)
		return run.LastSeq == 0 || run.LastSeq >= seq
	})) + 1
}

// RunOf returns the run that took an event.
func (tx *Snapshot) RunOf(eventID string) (record.Run, bool) {
	return first(tx.runs(`event_id = ?`, eventID))
}

func (tx *Snapshot) runs(where string, args ...any) []record.Run {
	return collect(tx.session, func(scan scanner) (r record.Run) {
		scan(&r.Number, &r.EventID, &r.FirstSeq, &r.LastSeq, &r.WindowFrom, &r.At, &r.Deployment, &r.Turn)
		return r
	}, `SELECT run, event_id, first_seq, last_seq, window_from, at, deployment, turn FROM runs WHERE pid = ? AND `+where, append([]any{tx.id}, args...)...)
}

// Extent returns a run's own entries, without those that others wrote meanwhile.
func (tx *Snapshot) Extent(r record.Run) span.Set {
	last := r.LastSeq
	if last == 0 {
		last = tx.P.Head
	}
	return span.Of(r.FirstSeq, last).Minus(span.Merge(collect(tx.session, func(scan scanner) (other span.Range) {
		scan(&other[0])
		return span.Range{other[0], other[0]}
	}, `SELECT seq FROM entries WHERE pid = ? AND seq BETWEEN ? AND ? AND run <> ?`, tx.id, r.FirstSeq, last, r.Number)))
}

// Event returns the event that a run took, unless it was pruned.
func (tx *Snapshot) Event(r record.Run) (record.Trigger, bool) {
	e, ok := tx.Entry(r.FirstSeq)
	if !ok {
		return record.Trigger{}, false
	}
	return Data[record.Trigger](tx, e), true
}

var planeNames = [...]string{"conversation", "state", "files", "effects"}

// Describe returns a run as users see it.
func (tx *Snapshot) Describe(r record.Run) Run {
	run := Run{Number: r.Number, EventID: r.EventID, Status: "running", Thread: tx.P.Thread, Deployment: r.Deployment, Turn: r.Turn}
	if r.Turn != 0 {
		run.Session = tx.P.Title()
	}
	last := r.LastSeq
	if last == 0 {
		last = tx.P.Head
	} else {
		run.Status = "failed"
	}
	for _, e := range tx.entries(`seq BETWEEN ? AND ? AND run = ? AND type IN (?, ?, ?, ?) ORDER BY seq`, r.FirstSeq, last, r.Number,
		int(record.TypeTrigger), int(record.TypeToolCall), int(record.TypeReply), int(record.TypeFailure)) {
		switch kind, _ := record.ParseType(e.Type); kind {
		case record.TypeTrigger:
			event := Data[record.Trigger](tx, e)
			run.EntryID, run.Timestamp, run.Trigger, run.Input = e.ID, e.Timestamp, event.TriggerType, event.Text()
		case record.TypeToolCall:
			run.Tools = append(run.Tools, Data[record.ToolCall](tx, e).Tool)
		case record.TypeReply:
			reply := Data[record.Reply](tx, e)
			run.Status, run.Response, run.Tokens = "completed", reply.Response, Tokens(reply.Usage)
		default:
			failure := Data[record.Failure](tx, e)
			run.ErrorType, run.Error, run.Tokens = failure.ErrorType, failure.Error, Tokens(failure.Usage)
		}
	}
	run.Files, run.MoreFiles = tx.changedFiles(r.Number, span.Range{r.FirstSeq, last})
	for i, path := range run.Files {
		run.Files[i] = tx.store.ShownPath(path)
	}
	for plane, dead := range tx.Dead() {
		if dead.Has(r.FirstSeq) {
			run.Undone = append(run.Undone, planeNames[plane])
		}
	}
	return run
}

// RunsOfCopies returns the runs that took a message from another process, or a copy of it.
func (tx *Snapshot) RunsOfCopies(eventID string) []record.Run {
	runs := tx.runs(isCopy, eventID, lastCopy(eventID))
	return slices.SortedFunc(slices.Values(runs), func(a, b record.Run) int { return cmp.Compare(a.Number, b.Number) })
}
