package process

import (
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// AddEffect journals an effect of the open run, before its request leaves.
func AddEffect(tx *journal.Tx, e *record.Effect) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	e.Run, e.Deployment = open.Number, open.Deployment
	e.Seq = tx.AppendAs(e.ID, e.Run, record.EffectSent{ID: e.ID, Tool: e.Tool, Description: e.Description()})
	tx.PutEffect(e)
	tx.Count(journal.Event{Type: "tool.effect", Run: e.Run, Tool: e.Tool, Subject: e.ID.String()})
	open.Effects++
	open.Claimed = uuid.Nil
	return nil
}

// UpdateEffect saves a changed effect, and journals the step that changed it.
func UpdateEffect(tx *journal.Tx, e *record.Effect, step record.EffectUpdate) {
	step.ID = e.ID
	tx.Append(e.Run, step)
	tx.PutEffect(e)
	if e.Settlement != "" || e.Delay != nil || !tx.IsOpen(e.Run) {
		tx.P.Digest.Stale = true
	}
	if slices.Contains([]string{record.InDoubt, record.Compensated, record.CompensationFailed, record.Cancelled}, step.Step) {
		tx.Emit(journal.Event{Type: "effect." + step.Step, Run: e.Run, Tool: e.Tool, Subject: e.ID.String(), Actor: step.Actor, Message: step.Note})
	}
}

// Doubt gives up waiting for a pending effect's outcome. A late one may still be recorded.
func Doubt(tx *journal.Tx, e *record.Effect, why string) {
	if e.Exchange.Outcome == record.Pending {
		e.Exchange.Outcome, e.Exchange.Error = record.InDoubt, why
		UpdateEffect(tx, e, record.EffectUpdate{Step: record.InDoubt, Note: why})
	}
}

func doubtPending(tx *journal.Tx) {
	if tx.P.Open.Effects == 0 {
		return
	}
	for _, e := range tx.UnknownEffects(tx.P.Open.FirstSeq) {
		// A held call goes on without its run.
		if e.Delay == nil {
			Doubt(tx, e, "the run ended before the service answered")
		}
	}
}

// SettleEffect records what became of an effect that stands: it is compensated, its
// compensation failed, or an operator resolved it. Resolving twice changes nothing.
func SettleEffect(tx *journal.Tx, e *record.Effect, settlement, actor, note string) error {
	if settlement == record.Resolved && e.Settlement == record.Resolved {
		return nil
	}
	if !e.Stands() || e.Exchange.Outcome == record.Pending || e.Exchange.Outcome == record.Held {
		return fault.New(fault.InvalidState, "the effect %.8s (%s) is %s, so there is nothing to resolve", e.ID.String(), e.Tool, e.Status(true))
	}
	e.Settlement, e.Actor, e.Note = settlement, actor, note
	UpdateEffect(tx, e, record.EffectUpdate{Step: settlement, Actor: actor, Note: note})
	return nil
}

// Allow lets a tool be called again for the once_per value of an effect that was taken back.
func Allow(tx *journal.Tx, e *record.Effect, actor, note string) error {
	if e.Stands() {
		return fault.New(fault.EffectStands, "the effect %.8s (%s) still stands, so another call would repeat it", e.ID.String(), e.Tool).
			WithHint("Compensate, cancel or resolve it first.")
	}
	call := e.Call
	if call == uuid.Nil {
		// An effect of schema 1 does not name its call, which is the last before it.
		for _, entry := range tx.Newest(span.Range{1, e.Seq}, record.TypeToolCall, 1) {
			if entry.Run == e.Run {
				call, _ = journal.ParseID(entry.ID)
			}
		}
	}
	if !tx.FreeOnce(call) {
		return fault.New(fault.InvalidState, "the effect %.8s (%s) holds no once_per value, so it blocks no call", e.ID.String(), e.Tool)
	}
	UpdateEffect(tx, e, record.EffectUpdate{Step: "allowed", Actor: actor, Note: note})
	return nil
}

// Claim counts the open run's next call against its tool's limits, before it is made. If the
// run ends before that call has had an effect or a result, it is counted out again.
func Claim(tx *journal.Tx, claim record.Claim) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	// An earlier attempt at the call may have had an effect already.
	if !slices.ContainsFunc(tx.EffectsIn(span.Of(open.FirstSeq, tx.P.Head), 1, nil), func(e *record.Effect) bool { return e.Call == claim.Call }) {
		open.Claimed = claim.Call
	}
	tx.Claim(claim)
	return nil
}
