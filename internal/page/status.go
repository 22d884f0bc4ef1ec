// Package page owns the words of Temporal's web UI: what a workflow is told of its process and
// of a plan, cut to what its history can hold. It reads the journal, and changes nothing.
package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// How much of the journal a process's workflow gets to hold, in bytes and in items.
const (
	summaryLength = 130
	messageLength = 400
	cellLength    = 60
	shownKeys     = 20
	shownEffects  = 10
	shownQueue    = 3
	// shownCalls bounds the lines of one report. An adopted run may have more.
	shownCalls = 2 * wire.MaxCallsPerStep
)

// Step tells the workflow's run with the id owner where one of the process's runs has got to.
func Step(tx *journal.Snapshot, workflowID, owner string, in wire.StepInput) wire.Step {
	if tx.P.Owner != owner {
		return wire.Step{Ended: true, Stale: true}
	}
	step := wire.Step{Ended: !tx.IsOpen(in.Run), Status: new(Status(tx, workflowID, in.Since))}
	step.Lines, step.Shown = callLines(tx, in.Run, in.Shown)
	if approval := tx.P.WaitingApproval(); approval != nil {
		step.Wait = max(time.Until(approval.Deadline), time.Millisecond)
	} else if open := tx.P.Open; open != nil && open.Outage != nil {
		step.Wait = max(time.Until(open.Outage.NextAttempt), 0)
	}
	return step
}

// callLines returns a line for each call of a run after those that were shown, and how
// many have then been. A call gets its line once it has ended, or waits for a person.
func callLines(tx *journal.Snapshot, run int64, shown int) (lines []string, total int) {
	waiting := tx.P.WaitingApproval()
	for total = shown; ; total++ {
		id := tx.P.CallID(run, total)
		e, asked := tx.Find(id)
		if !asked {
			break
		}
		result, ended := tx.Find(tx.P.ResultID(run, total))
		var note string
		switch {
		case ended && journal.Data[record.ToolResult](tx, result).IsError:
			note = " failed"
		case ended:
		case !tx.IsOpen(run):
			note = " has no result"
		case waiting != nil && waiting.ID == id:
			// It is not counted, so that it gets another line when it ends.
			lines = append(lines, callLine(tx, run, e)+" needs approval")
			fallthrough
		default:
			return lines[max(0, len(lines)-shownCalls):], total
		}
		lines = append(lines, callLine(tx, run, e)+note)
	}
	return lines[max(0, len(lines)-shownCalls):], total
}

func callLine(tx *journal.Snapshot, run int64, e journal.Entry) string {
	call := journal.Data[record.ToolCall](tx, e)
	return fmt.Sprintf("run %d: %s", run, printable.Code(call.Tool+" "+record.Shorten(call.Args, cellLength), summaryLength))
}

// Status returns a process as its workflow sees it. Of the page it has the parts that
// changed after the entry since, or all of them if that is zero.
func Status(tx *journal.Snapshot, workflowID string, since int64) wire.Status {
	p := tx.P
	s := wire.Status{
		Name: p.Name, WorkflowID: workflowID, State: p.State, Runs: p.Runs, Rewinds: p.Rewinds, Queued: p.Queued,
		Ready: p.Ready(), UUID: p.UUID, Version: p.Version, Format: wire.Format, Thread: p.Thread != "", Page: page(tx, workflowID, since),
	}
	if p.Hold != nil {
		s.Hold = p.Hold.ID
	}
	if due := p.SendsAt(); due != 0 {
		s.Due, s.DueIn = due, max(time.Until(time.UnixMicro(due)), 0)
	}
	if p.Open != nil && p.Attached == nil && !p.InClientTurn() {
		s.OpenRun = p.Open.Number
	}
	if waiting := p.WaitingApproval(); waiting != nil {
		s.Approval = waiting.ID.String()
	}
	return s
}

func page(tx *journal.Snapshot, workflowID string, since int64) *wire.Page {
	p := tx.P
	page := &wire.Page{Head: p.Head, Waiting: describeWait(tx), Queue: describeQueue(tx), Threads: describeThreads(tx, workflowID)}
	if p.State != record.Running {
		page.Reason = printable.Code(p.Reason, messageLength)
	} else if p.HeldBack() {
		page.HeldBack = p.Agent.State
		page.Reason = printable.Code("its agent: "+p.Agent.Reason, messageLength)
	}
	var types []record.Type
	// A journal that was restored from a backup can be behind its workflow.
	if since > 0 && since <= p.Head {
		types = tx.TypesAfter(since)
		page.Partial = !hasAny(types, record.TypeRewind, record.TypePruned, record.TypeDeployed)
	}
	changed := func(by ...record.Type) bool { return !page.Partial || hasAny(types, by...) }
	if changed(record.TypeWrite) {
		page.State = new(describeState(tx))
	}
	if changed(record.TypeEffect, record.TypeEffectUpdate) {
		page.Effects = new(strings.TrimSpace(describeHeld(tx) + "\n\n" + describeEffects(tx)))
	}
	if changed(record.TypeRewindRejected, record.TypeSignalRejected) {
		page.Refusal = describeRefusal(tx)
	}
	for _, r := range tx.Runs(p.Runs-wire.ShownRuns+1, p.Runs) {
		if r.FirstSeq >= p.Horizon && (!page.Partial || r.LastSeq == 0 || r.LastSeq > since) {
			page.Runs = append(page.Runs, describeRun(tx, r))
		}
	}
	return page
}

func hasAny(types []record.Type, wanted ...record.Type) bool {
	return slices.ContainsFunc(types, func(t record.Type) bool { return slices.Contains(wanted, t) })
}

func describeRun(tx *journal.Snapshot, r record.Run) wire.RunRow {
	run := tx.Describe(r)
	return wire.RunRow{
		Number: r.Number, Status: run.Status, Undone: run.Undone,
		Event: printable.Code(run.Input, cellLength), Reply: printable.Code(run.Response+run.Error, cellLength),
	}
}

func describeWait(tx *journal.Snapshot) string {
	const most = 16 << 10
	if placing := tx.P.Placing; placing != nil && placing.Blocked != "" {
		return "**No run starts until committed files are in place:** " + printable.Code(placing.Blocked, messageLength)
	}
	if open := tx.P.Open; open != nil && open.Outage != nil {
		return fmt.Sprintf("**Waiting for the model's provider** until %s at the latest: %s",
			open.Outage.GivesUp.Format(time.RFC3339), printable.Code(open.Outage.Cause, messageLength))
	}
	waiting := tx.P.WaitingApproval()
	if waiting == nil {
		return ""
	}
	e, _ := tx.Find(waiting.ID)
	head := fmt.Sprintf("**Waiting for approval** until %s: %s ", waiting.Deadline.Format(time.RFC3339), printable.Code(waiting.Tool, cellLength))
	args := printable.Visible(string(journal.Data[record.ToolCall](tx, e).Args))
	if len(args) > most {
		return head + "has arguments that are too long for this page. Read them and decide in the console."
	}
	return head + printable.Code(args, len(args)) +
		fmt.Sprintf("\n\nSend the agent the signal `approve` or `deny` with `{%s\"id\":%q,\"actor\":\"me\"}`", wire.ForThread(tx.P.Name), waiting.ID.String())
}

func describeQueue(tx *journal.Snapshot) []string {
	if tx.P.Queued == 0 {
		return nil
	}
	var next []string
	for _, queued := range tx.Waiting(shownQueue) {
		next = append(next, printable.Code(queued.Event.Text(), cellLength))
	}
	return next
}

func describeState(tx *journal.Snapshot) string {
	pointers, more := tx.Recent(tx.P.Head+1, shownKeys)
	if len(pointers) == 0 {
		return ""
	}
	var pairs []string
	for _, p := range pointers {
		pairs = append(pairs, printable.Code(p.Key.Name+" = "+string(tx.Value(p)), cellLength))
	}
	slices.Sort(pairs)
	title := "**State:** "
	if more {
		title = fmt.Sprintf("**State** (the newest %d of %d keys): ", len(pairs), tx.CountKeys())
	}
	return title + strings.Join(pairs, ", ")
}

func describeHeld(tx *journal.Snapshot) string {
	if tx.P.NextDue == 0 {
		return ""
	}
	held := tx.Held(shownEffects)
	text := fmt.Sprintf("**Held calls** (%d of %d). Send the agent the signal `release` or `cancel` with `{%s\"id\":\"%.8s\",\"actor\":\"me\"}`\n",
		len(held), tx.CountHeld(), wire.ForThread(tx.P.Name), held[0].ID.String())
	for _, e := range held {
		call := printable.Code(e.Tool+" "+record.Shorten(e.Args, cellLength), messageLength)
		text += fmt.Sprintf("\n- `%.8s` of run %d is due at %s: %s", e.ID.String(), e.Run, e.Delay.Due.Format(time.RFC3339), call)
	}
	return text
}

func describeEffects(tx *journal.Snapshot) string {
	open := tx.OpenEffects(shownEffects)
	if len(open) == 0 {
		return ""
	}
	text := fmt.Sprintf("**Open effects** (%d of %d)\n", len(open), tx.CountOpenEffects())
	for _, e := range open {
		shown := undo.ShowEffect(tx, e)
		reverse := "It has no reverse."
		if shown.Compensation != nil {
			reverse = "Its reverse is " + quote(shown.Compensation.Tool) + "."
		}
		text += fmt.Sprintf("\n- `%.8s` of run %d is `%s`: %s. %s", shown.ID, e.Run, shown.Status, quote(e.Tool+" "+record.Shorten(e.Args, cellLength)), reverse)
	}
	return text
}

func describeRefusal(tx *journal.Snapshot) string {
	// Refusals are rare, and the page does not search a long journal for one.
	const depth = 5000
	recent := span.Range{max(1, tx.P.Head-depth), tx.P.Head}
	both := slices.Concat(tx.Newest(recent, record.TypeRewindRejected, 1), tx.Newest(recent, record.TypeSignalRejected, 1))
	if len(both) == 0 {
		return ""
	}
	e := slices.MaxFunc(both, func(a, b journal.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	var what, why string
	if e.Type == record.TypeRewindRejected.String() {
		r := journal.Data[record.RewindRejected](tx, e)
		what, why = "an operation by "+printable.Code(r.Actor, cellLength), r.Code+": "+r.Message+". "+r.Hint
	} else {
		r := journal.Data[record.SignalRejected](tx, e)
		what, why = "the signal "+printable.Code(r.Signal, cellLength), r.Code+": "+r.Message
	}
	return fmt.Sprintf("**Last refusal,** of %s at %s: %s", what, e.Timestamp.UTC().Format(time.RFC3339), printable.Code(why, messageLength))
}
