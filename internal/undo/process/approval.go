package process

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// AwaitApproval has a call of the open run wait for a person, unless it has already been
// decided, and returns its approval. A call whose time has run out is denied. A process
// that is stopping does not wait, and its run ends.
func AwaitApproval(tx *journal.Tx, id uuid.UUID, call record.ToolCall, timeout time.Duration, why string, rows int64) (record.Approval, error) {
	open, err := openRun(tx)
	if err != nil {
		return record.Approval{}, err
	}
	if open.Approval == nil || open.Approval.ID != id {
		open.Approval = &record.Approval{ID: id, Tool: call.Tool, Why: why, Rows: rows, Deadline: time.Now().Add(timeout).UTC()}
		tx.Append(open.Number, *open.Approval)
		tx.Emit(journal.Event{Type: "approval.requested", Run: open.Number, Tool: call.Tool, Subject: id.String(), Message: string(call.Args)})
	}
	switch waiting := tx.P.WaitingApproval(); {
	case waiting == nil:
	case !time.Now().Before(waiting.Deadline):
		journalDecision(tx, record.Denied, "timeout", "nobody approved it within "+timeout.String())
	default:
		endWaitIfStopping(tx)
	}
	return *open.Approval, nil
}

// Awaits reports whether a call waits for approval whose id is, or starts with, the one given.
func Awaits(p *record.Process, id string) bool {
	waiting := p.WaitingApproval()
	return waiting != nil && len(id) >= rewind.MinPrefix && strings.HasPrefix(waiting.ID.String(), strings.ToLower(id))
}

// Decide approves or denies the call that waits. Its id may be a prefix. An approval that
// comes after the deadline is refused, also if no worker has yet seen the time run out.
func Decide(tx *journal.Tx, id, decision, actor, note string) error {
	waiting := tx.P.WaitingApproval()
	if !Awaits(tx.P, id) {
		return fault.New(fault.NotFound, "no call of %s with the id %.60q waits for approval", tx.P.Name, id).
			WithHint("See what waits with: unstitch status %s", tx.P.Name)
	}
	if decision == record.Approved && !time.Now().Before(waiting.Deadline) {
		return fault.New(fault.InvalidState, "the call of %s is denied: its time for approval ran out at %s", waiting.Tool, waiting.Deadline.Format(time.RFC3339)).
			WithHint("It is not made. To have it made, ask the agent again.")
	}
	journalDecision(tx, decision, actor, note)
	return nil
}

func journalDecision(tx *journal.Tx, decision, actor, note string) {
	open := tx.P.Open
	a := open.Approval
	a.Decision, a.Actor, a.Note = decision, actor, note
	tx.Append(open.Number, *a)
	tx.Emit(journal.Event{Type: "approval.decided", Run: open.Number, Tool: a.Tool, Subject: a.ID.String(), Actor: actor, Message: decision})
}
