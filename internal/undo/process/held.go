package process

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// HoldCall puts a call of the open run in the ledger, to be made after a delay.
func HoldCall(tx *journal.Tx, e *record.Effect, delay time.Duration, asked time.Time) error {
	now := time.Now().UTC()
	e.Exchange = record.Exchange{Outcome: record.Held, Sent: now}
	e.Delay = &record.Delay{For: delay, Due: now.Add(delay), Asked: asked}
	if err := AddEffect(tx, e); err != nil {
		return err
	}
	announceHeld(tx, e, "")
	return nil
}

func announceHeld(tx *journal.Tx, e *record.Effect, actor string) {
	tx.Emit(journal.Event{
		Type: "effect.held", Run: e.Run, Tool: e.Tool, Subject: e.ID.String(), Actor: actor,
		Message: fmt.Sprintf("until %s: %s", e.Delay.Due.Format(time.RFC3339), e.Args),
	})
}

func mustBeHeld(e *record.Effect, action string) error {
	if e.Exchange.Outcome == record.Held {
		return nil
	}
	return fault.New(fault.InvalidState, "the effect %.8s (%s) is %s and not held, so it cannot be %s", e.ID.String(), e.Tool, e.Status(true), action)
}

// ReleaseCall has a held call made now, also if the process is suspended.
func ReleaseCall(tx *journal.Tx, e *record.Effect, actor, note string) error {
	if e.Delay != nil && e.Delay.Released {
		return nil
	}
	if err := mustBeHeld(e, "released"); err != nil {
		return err
	}
	e.Delay.Released, e.Actor, e.Note = true, actor, note
	UpdateEffect(tx, e, record.EffectUpdate{Step: "released", Actor: actor, Note: note})
	return nil
}

// CancelCall drops a held call for good: no operation brings it back.
func CancelCall(tx *journal.Tx, e *record.Effect, actor, note string) error {
	if e.Exchange.Outcome != record.Cancelled {
		if err := mustBeHeld(e, "cancelled"); err != nil {
			return err
		}
	} else if !e.Delay.Undone {
		return nil
	}
	cancel(tx, e, false, actor, note)
	return nil
}

func cancel(tx *journal.Tx, e *record.Effect, undone bool, actor, note string) {
	e.Exchange.Outcome, e.Actor, e.Note = record.Cancelled, actor, note
	e.Delay.Undone, e.Delay.Ended, e.Delay.Released = undone, !undone, false
	e.Delay.Paused = time.Time{}
	tx.Unclaim(e.Call)
	UpdateEffect(tx, e, record.EffectUpdate{Step: record.Cancelled, Actor: actor, Note: note})
}

// moveHeld cancels a held call whose run an operation undid, or holds it again for its full
// time if the run came back.
func moveHeld(tx *journal.Tx, e *record.Effect, actor string) {
	if e.Exchange.Outcome == record.Held {
		cancel(tx, e, true, actor, "its run was undone")
		return
	}
	e.Exchange.Outcome, e.Actor, e.Note = record.Held, "", ""
	e.Delay.Undone, e.Delay.Due = false, time.Now().UTC().Add(e.Delay.For)
	UpdateEffect(tx, e, record.EffectUpdate{Step: record.Held, Actor: actor, Note: "its run came back"})
	announceHeld(tx, e, actor)
}

// PauseCalls keeps a process's held calls from leaving before some time, for the request with a ticket.
func PauseCalls(tx *journal.Tx, ticket string, until time.Time) {
	for _, e := range tx.Held(math.MaxInt32) {
		if e.Due() != record.AtOnce && e.Delay.PausedBy != ticket {
			e.Delay.PausedBy = ticket
			e.Delay.Paused = until
			tx.PutEffect(e)
		}
	}
}

// EndPause has the calls that a request paused wait until some time instead, which may be zero. It
// returns when each of them leaves.
func EndPause(tx *journal.Tx, ticket string, until time.Time) (leave []time.Time) {
	if tx.P.NextDue == 0 {
		return nil
	}
	for _, e := range tx.Held(math.MaxInt32) {
		if e.Delay.PausedBy == ticket {
			e.Delay.PausedBy = ""
			e.Delay.Paused = until
			tx.PutEffect(e)
			leave = append(leave, e.Delay.Leaves())
		}
	}
	return leave
}

// MaySend reports whether a held call may make a request now. It cannot begin while an
// operation has the process, so an operation either cancels it or finds it sent.
func MaySend(p *record.Process, e *record.Effect) bool {
	switch due := e.Due(); {
	case due == 0:
		return false
	case len(e.Delay.Requests) > 0:
		return true
	case due == record.AtOnce:
		return p.Hold == nil
	default:
		return p.Hold == nil && p.State == record.Running && !p.HeldBack() && due <= time.Now().UnixMicro()
	}
}

// UpdateHeld is UpdateEffect after one of a held call's requests has changed. The effect
// shows one whose outcome is unknown, or else one that was done, or else the last.
func UpdateHeld(tx *journal.Tx, e *record.Effect, step record.EffectUpdate) {
	requests := e.Delay.Requests
	shown := slices.IndexFunc(requests, record.Exchange.Unknown)
	if shown < 0 {
		shown = slices.IndexFunc(requests, func(x record.Exchange) bool { return x.Outcome == record.Done })
	}
	if shown < 0 {
		shown = len(requests) - 1
	}
	e.Exchange = requests[shown]
	UpdateEffect(tx, e, step)
}

// EndHeld records that a held call's tool has returned, with an error if it failed.
func EndHeld(tx *journal.Tx, e *record.Effect, failed error) {
	e.Delay.Ended = true
	step := record.EffectUpdate{Step: "call_ended"}
	if failed != nil {
		step.Note = fault.Explain(failed)
	}
	if e.Exchange.Outcome == record.Held {
		// The tool made no request that is an effect.
		e.Exchange.Outcome, e.Exchange.Error = record.Done, step.Note
		if failed != nil {
			e.Exchange.Outcome = record.Refused
		}
	}
	UpdateEffect(tx, e, step)
	Doubt(tx, e, "the call ended before the service answered")
	if failed != nil && !e.Exchange.Unknown() {
		// The model was told that the call is scheduled, so nobody else will hear of this.
		tx.Emit(journal.Event{Type: "effect.failed", Run: e.Run, Tool: e.Tool, Subject: e.ID.String(), Message: step.Note})
	}
}
