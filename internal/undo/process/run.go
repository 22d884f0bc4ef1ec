package process

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// openRun returns the run in flight, which most transitions of a run need.
func openRun(tx *journal.Tx) (*record.OpenRun, error) {
	if tx.P.Open == nil {
		return nil, fault.New(fault.InvalidState, "%s has no run in flight", tx.P.Name)
	}
	return tx.P.Open, nil
}

// OpenRun starts a run with the first event of the inbox. The process must be ready, with
// its files in place. No run is open afterwards if the deployment cannot be read, which
// fails the process, or if the day's runs are spent, which fails the run.
func OpenRun(tx *journal.Tx, start record.Start) error {
	return openRunUnder(tx, start, tx.FollowAgent)
}

// openRunUnder takes the function that gives the process its deployment.
func openRunUnder(tx *journal.Tx, start record.Start, follow func() error) error {
	p := tx.P
	if !p.Ready() || p.Placing != nil {
		return fault.New(fault.InvalidState, "%s is not ready for a run", p.Name)
	}
	following := follow()
	d, err := tx.Deployment(p.Deployment)
	err = cmp.Or(following, err)
	if err != nil {
		p.Broken = true
		followFlags(tx, "its deployment cannot be read, so deploy its manifest again: "+err.Error())
		return tx.Err()
	}
	if p.Digest.Stale {
		p.Digest = rewind.Notice(tx.Snapshot)
	}
	run, event := tx.AddRun(d.Manifest.Context.Reach(), start)
	now := time.Now().UTC()
	p.Open = &record.OpenRun{
		Number: run.Number, EventID: event.EventID, FirstSeq: run.FirstSeq, Started: now, Deployment: p.Deployment, Hops: event.Hops,
		Traceparent: event.Traceparent,
	}
	countToday(tx, d.Manifest.Budget.MaxRunsPerDay, record.Day(now))
	return tx.Err()
}

// countToday counts the open run against the day's budget. A run past it fails.
func countToday(tx *journal.Tx, most int, today int64) {
	p := tx.P
	if p.Day != today {
		p.Day, p.RunsToday = today, 0
	}
	if most == 0 {
		p.RunsToday++
		return
	}
	// Under a limit, runs count as claims on no tool, which the agent and its threads share.
	// The record's own count has those from before the limit was set.
	claim, earlier := record.Claim{Call: p.Derive("run/%d", p.Open.Number), Day: today}, 0
	if agent := cmp.Or(p.Agent, p); agent.Day == today {
		earlier = agent.RunsToday
	}
	tx.LockClaims()
	if int64(earlier)+tx.CountSameDay(claim) < int64(most) {
		tx.ForgetDays("", today)
		tx.Claim(claim)
		return
	}
	failForToday(tx, fmt.Sprintf("there have been %d runs today, which is the limit (max_runs_per_day)", most))
}

// failForToday ends the open run for a daily budget. That does not count towards a
// suspension, which would outlast the day.
func failForToday(tx *journal.Tx, why string) {
	journalFailure(tx, record.Failure{ErrorType: record.FailureBudget, Error: why})
	closeRun(tx, runEnded)
}

// OutOfTokens ends the open run, since the day's tokens are spent.
func OutOfTokens(tx *journal.Tx, used, most int64) error {
	_, err := openRun(tx)
	if err == nil {
		failForToday(tx, fmt.Sprintf("%d tokens have been used today, and the limit is %d (max_tokens_per_day)", used, most))
	}
	return err
}

// TraceRun makes a span the parent of the open run's steps.
func TraceRun(tx *journal.Tx, traceparent string) error {
	open, err := openRun(tx)
	if err == nil {
		open.Traceparent = traceparent
	}
	return err
}

// CountUsage adds the tokens of one answer of the model to the open run's, and to the day's.
func CountUsage(tx *journal.Tx, usage record.Usage) error {
	open, err := openRun(tx)
	if err == nil && usage != (record.Usage{}) {
		open.Usage = open.Usage.Plus(usage)
		tx.AddUsage(record.DayUsage{Day: record.Day(time.Now()), Usage: usage})
	}
	return err
}

// AskForTools journals one answer of the model that holds tool calls.
func AskForTools(tx *journal.Tx, calls []record.ToolCall) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	for _, call := range calls {
		call.Turn = open.Turns
		tx.AppendAs(tx.P.CallID(open.Number, open.Calls), open.Number, call)
		open.Calls++
	}
	open.Turns++
	open.Retries = 0
	open.Outage = nil
	EndStep(tx, providerStep)
	return nil
}

// EndCall journals the result of one of the open run's calls.
func EndCall(tx *journal.Tx, index int, result record.ToolResult) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	tx.AppendAs(tx.P.ResultID(open.Number, index), open.Number, result)
	countCall(tx, result)
	if open.Approval != nil && open.Approval.ID == tx.P.CallID(open.Number, index) {
		open.Approval = nil
	}
	open.Retries = 0
	open.Claimed = uuid.Nil
	open.Saved = 0
	endCommand(tx)
	return nil
}

// countCall tells the host's metrics of a call. A name that the model made up is not passed on.
func countCall(tx *journal.Tx, result record.ToolResult) {
	if tx.P.Attached != nil {
		return
	}
	event := journal.Event{Type: "tool.called", Run: tx.P.Open.Number}
	if result.IsError {
		event.Type = "tool.failed"
	}
	if d, err := tx.Deployment(tx.P.Open.Deployment); err == nil {
		binding, _ := d.Find(result.Tool)
		event.Tool = binding.Tool.Name
	}
	tx.Count(event)
}

// CountAttempt counts a failed attempt at the open run's present step.
func CountAttempt(tx *journal.Tx) error {
	open, err := openRun(tx)
	if err == nil {
		open.Retries++
	}
	return err
}

// A process counts as stuck at providerStep once its provider has failed for longOutage.
const (
	providerStep = "provider"
	longOutage   = time.Minute
)

// WaitForProvider counts a failed request to the model, and sets the time of the next.
// A process that is stopping does not wait.
func WaitForProvider(tx *journal.Tx, outage record.Outage) error {
	if err := CountAttempt(tx); err != nil {
		return err
	}
	tx.P.Open.Outage = &outage
	if time.Since(outage.Since) > longOutage {
		GetStuck(tx, providerStep, "the model's provider keeps failing: "+outage.Cause)
	}
	endWaitIfStopping(tx)
	return nil
}

const runEnded = "the run ended"

// CompleteRun ends the open run with the assistant's message.
func CompleteRun(tx *journal.Tx, reply record.Reply) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	doubtPending(tx)
	reply.Invocation, reply.EventID, reply.Usage = open.Number, open.EventID, open.Usage
	reply.DurationMS = max(time.Since(open.Started).Milliseconds(), 0)
	tx.Append(open.Number, reply)
	tx.P.Failures = 0
	announceEnd(tx, journal.Event{Type: "run.completed", Response: reply.Response})
	closeRun(tx, runEnded)
	return nil
}

// FailRun ends the open run without a reply. After too many failures in a row the
// process suspends itself, rather than fail its whole inbox.
func FailRun(tx *journal.Tx, failure record.Failure) error {
	_, err := openRun(tx)
	if err == nil {
		failRun(tx, failure)
	}
	return err
}

// Interrupt ends the run in flight, if there is one. Its later steps are refused. A native
// command cannot be refused, so its run ends once it is killed and its changes are journaled.
func Interrupt(tx *journal.Tx, reason string) {
	if command := tx.P.Command(); command != nil {
		command.Interrupted, command.Reason = true, reason
	} else if tx.P.Open != nil {
		failRun(tx, record.Failure{ErrorType: record.FailureInterrupted, Error: "the run was interrupted: " + reason})
	}
}

func failRun(tx *journal.Tx, failure record.Failure) {
	p := tx.P
	journalFailure(tx, failure)
	reason := runEnded
	if countsTowardsSuspension(failure) {
		p.Failures++
		if most := settings(tx).MaxConsecutiveFailures; most > 0 && p.Failures >= most && !p.Stop {
			p.Paused, reason = true, fmt.Sprintf("%d runs in a row failed", p.Failures)
		}
	}
	closeRun(tx, reason)
}

// countsTowardsSuspension reports a failure that the next event may well share.
func countsTowardsSuspension(failure record.Failure) bool {
	counted := []string{record.FailureBudget, record.FailureModel, record.FailureInternal}
	return slices.Contains(counted, failure.ErrorType) && failure.Refused != record.RefusedLength
}

func journalFailure(tx *journal.Tx, failure record.Failure) {
	open := tx.P.Open
	doubtPending(tx)
	CommandUnscanned(tx, "the run ended before its command did")
	if open.Claimed != uuid.Nil {
		tx.Unclaim(open.Claimed)
	}
	failure.EventID, failure.Usage = open.EventID, open.Usage
	tx.Append(open.Number, failure)
	announceEnd(tx, journal.Event{Type: "run.failed", Message: failure.Error})
	if failure.ErrorType == record.FailureBudget {
		tx.Emit(journal.Event{Type: "budget.exceeded", Run: open.Number, Message: failure.Error})
	}
}

func announceEnd(tx *journal.Tx, e journal.Event) {
	open := tx.P.Open
	e.Run, e.EventID, e.Tokens = open.Number, open.EventID, journal.Tokens(open.Usage)
	tx.Emit(e)
}

func closeRun(tx *journal.Tx, reason string) {
	p, open := tx.P, tx.P.Open
	giveUpCalls(tx, len(open.Working))
	checkpoint(tx, open.Number)
	tx.EndRun(open.Number)
	if settings(tx).Journal.Level == "checkpoint" {
		tx.DropBodies(span.Of(open.FirstSeq, p.Head))
	}
	p.Usage = p.Usage.Plus(open.Usage)
	p.Open = nil
	tx.AddUsage(record.DayUsage{Day: record.Day(open.Started), Runs: 1})
	getUnstuck(tx)
	followFlags(tx, reason)
}

// settings returns the manifest by which a run ends. A run must be able to end although
// that cannot be read: nothing is then let go, and the next run reports the damage.
func settings(tx *journal.Tx) *manifest.Manifest {
	d, err := tx.Deployment(tx.P.Deployment)
	if err != nil {
		return &manifest.Manifest{}
	}
	return &d.Manifest
}

// NoteRedaction records that the model is shown text from which a secret was taken before
// it reached the journal.
func NoteRedaction(tx *journal.Tx) { tx.P.Redacted = true }
