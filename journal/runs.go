package journal

import (
	"fmt"
	"sort"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// OpenRun starts a run with the first event of the inbox. The process must be Ready.
func (tx *Tx) OpenRun() {
	p := tx.P
	queued, ok := first(tx.Waiting(1))
	if !ok {
		tx.fail(corrupt("%s counts %d waiting events, and its inbox has none", p.Name, p.Queued))
		return
	}
	event, now := queued.Event, time.Now().UTC()
	tx.exec(`DELETE FROM inbox WHERE pid = ? AND event_id = ?`, tx.id, event.EventID)
	p.Queued--
	p.Runs++
	run := record.Run{Number: p.Runs, EventID: event.EventID}
	run.FirstSeq = tx.Append(run.Number, event)
	tx.Append(run.Number, record.Start{Invocation: run.Number, EventID: event.EventID})
	run.WindowFrom = run.FirstSeq
	if context := tx.Deployed().Manifest.Context; context.ConversationHistory && event.TriggerType != record.TriggerTool {
		run.WindowFrom = tx.windowFrom(context.ConversationMaxMessages)
	}
	tx.putRun(run)
	p.Open = &record.OpenRun{
		Number: run.Number, EventID: event.EventID, FirstSeq: run.FirstSeq,
		Started: now, Deployment: p.Deployment, Hops: event.Hops,
	}
}

func (tx *Tx) putRun(r record.Run) {
	tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)`, tx.id, r.Number, r.EventID, r.FirstSeq, r.LastSeq, r.WindowFrom)
}

// IsOpen reports whether a run may still take a step.
func (tx *Tx) IsOpen(run int64) bool { return tx.P.Open != nil && tx.P.Open.Number == run }

// CompleteRun ends the open run with the assistant's message.
func (tx *Tx) CompleteRun(response, warning string) {
	open := tx.P.Open
	tx.doubtPending("the run ended before the service answered")
	tx.Append(open.Number, record.Reply{
		Invocation: open.Number, EventID: open.EventID, DurationMS: max(time.Since(open.Started).Milliseconds(), 0),
		Response: response, Usage: open.Usage, Warning: warning,
	})
	tx.P.Failures = 0
	tx.Emit(Event{Type: "run.completed", Run: open.Number})
	tx.closeRun("the run ended")
}

// FailRun ends the open run without a reply. After too many failures in a row the
// process suspends itself, rather than burn through its inbox.
func (tx *Tx) FailRun(errorType, message string) {
	p, open := tx.P, tx.P.Open
	tx.doubtPending("the run ended before the service answered")
	tx.Append(open.Number, record.Failure{EventID: open.EventID, ErrorType: errorType, Error: message, Usage: open.Usage})
	tx.Emit(Event{Type: "run.failed", Run: open.Number, Message: message})
	reason := "the run ended"
	switch errorType {
	case record.FailureBudget:
		tx.Emit(Event{Type: "budget.exceeded", Run: open.Number, Message: message})
		fallthrough
	case record.FailureModel, record.FailureInternal:
		p.Failures++
		if most := tx.Deployed().Manifest.MaxConsecutiveFailures; most > 0 && p.Failures >= most && !p.Stop {
			p.Paused, reason = true, fmt.Sprintf("%d runs in a row failed", p.Failures)
		}
	}
	tx.closeRun(reason)
}

// Interrupt ends the run in flight, if there is one. Its later steps are refused.
func (tx *Tx) Interrupt(reason string) {
	if tx.P.Open != nil {
		tx.FailRun(record.FailureInterrupted, "the run was interrupted: "+reason)
	}
}

func (tx *Tx) closeRun(reason string) {
	p, open := tx.P, tx.P.Open
	tx.Checkpoint(open.Number)
	tx.exec(`UPDATE runs SET last_seq = ? WHERE pid = ? AND run = ?`, p.Head, tx.id, open.Number)
	if tx.Deployed().Manifest.Journal.Level == "checkpoint" {
		tx.dropBodies(span.Of(open.FirstSeq, p.Head))
	}
	p.Usage.InputTokens += open.Usage.InputTokens
	p.Usage.OutputTokens += open.Usage.OutputTokens
	p.Open = nil
	tx.Settle(reason)
}

// dropBodies is the one place where an entry changes after its commit.
func (tx *Tx) dropBodies(run span.Set) {
	const update = `UPDATE entries SET data = ? WHERE pid = ? AND seq = ?`
	for _, e := range tx.Within(run, record.TypeToolCall) {
		call := Data[record.ToolCall](tx, e)
		call.Args, call.Text, call.Opaque = nil, "", nil
		tx.exec(update, pack(tx.encode(call)), tx.id, e.Seq)
	}
	for _, e := range tx.Within(run, record.TypeToolResult) {
		result := Data[record.ToolResult](tx, e)
		result.Result = nil
		tx.exec(update, pack(tx.encode(result)), tx.id, e.Seq)
		tx.exec(`DELETE FROM search WHERE rowid = ?`, tx.searchKey(e.Seq))
	}
}

// Run returns where a run lies.
func (tx *Tx) Run(number int64) (record.Run, bool) { return first(tx.Runs(number, number)) }

// Runs returns the runs with numbers from lo to hi.
func (tx *Tx) Runs(lo, hi int64) []record.Run {
	return tx.runs(`run BETWEEN ? AND ? ORDER BY run`, lo, hi)
}

// RunFrom returns the number of the first run that ends at or after seq, which is
// that of the next run if none does.
func (tx *Tx) RunFrom(seq int64) int64 {
	return int64(sort.Search(int(tx.P.Runs), func(i int) bool {
		run, _ := tx.Run(int64(i) + 1)
		return run.LastSeq == 0 || run.LastSeq >= seq
	})) + 1
}

// RunOf returns the run that took an event.
func (tx *Tx) RunOf(eventID string) (record.Run, bool) {
	return first(tx.runs(`event_id = ?`, eventID))
}

func (tx *Tx) runs(where string, args ...any) []record.Run {
	return collect(tx.session, func(scan scanner) (r record.Run) {
		scan(&r.Number, &r.EventID, &r.FirstSeq, &r.LastSeq, &r.WindowFrom)
		return r
	}, `SELECT run, event_id, first_seq, last_seq, window_from FROM runs WHERE pid = ? AND `+where, append([]any{tx.id}, args...)...)
}

// Extent returns a run's own entries, without those that others wrote meanwhile.
func (tx *Tx) Extent(r record.Run) span.Set {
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
func (tx *Tx) Event(r record.Run) (record.Trigger, bool) {
	e, ok := tx.Entry(r.FirstSeq)
	if !ok {
		return record.Trigger{}, false
	}
	return Data[record.Trigger](tx, e), true
}

var planeNames = [...]string{"conversation", "state", "files", "effects"}

// Describe returns a run as users see it.
func (tx *Tx) Describe(r record.Run) Run {
	run := Run{Number: r.Number, EventID: r.EventID, Status: "running"}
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
			run.Status, run.Response = "completed", Data[record.Reply](tx, e).Response
		default:
			failure := Data[record.Failure](tx, e)
			run.ErrorType, run.Error = failure.ErrorType, failure.Error
		}
	}
	for plane, dead := range tx.Dead() {
		if dead.Has(r.FirstSeq) {
			run.Undone = append(run.Undone, planeNames[plane])
		}
	}
	return run
}
