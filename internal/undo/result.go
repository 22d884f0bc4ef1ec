package undo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Result returns an operation that has been applied and answered, as it stands now.
func Result(tx *journal.Snapshot, operationID string, req wire.Request, answer wire.Answer) (result journal.Result, err error) {
	if req.Threads != "" {
		return resultAcross(tx, operationID, req), nil
	}
	if !tx.Receipt(operationID, &result) {
		return result, fault.New(fault.Corrupt, "the result of %s is missing", operationID)
	}
	var late string
	if first, ok := tx.Join(result.Name); ok && first.Receipt(wire.WarningReceipt(operationID), &late) {
		answer.Warnings = append(answer.Warnings, late)
		result.Unrestored = []string{late}
	}
	result.State, result.Compensations = cmp.Or(answer.State, tx.P.State), Tried(tx, answer)
	result.Plan.Warnings = append(result.Plan.Warnings, answer.Warnings...)
	id, _ := journal.ParseID(operationID)
	addLedger(tx, id, &result, result.Plan.Effects)
	parties := append([]string{result.Name}, result.Plan.Sessions...)
	for _, other := range result.Plan.Cascade {
		parties = append(parties, other.Name)
		if party, ok := tx.Join(other.Name); ok {
			addLedger(party, id, &result, other.Plan.Effects)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(parties))) {
		if party, ok := tx.Join(name); ok && isBlocked(party, id) {
			result.Unrestored = append(result.Unrestored, party.P.Placing.Blocked)
		}
	}
	if first, ok := tx.Join(result.Name); ok {
		op, _ := first.Operation(id)
		result.TakenBack = TakenBack(first, op)
	}
	return result, nil
}

// isBlocked reports an operation whose files could not all be put in place, and still wait for that.
func isBlocked(tx *journal.Snapshot, operation uuid.UUID) bool {
	if tx.P.Placing == nil || tx.P.Placing.Blocked == "" {
		return false
	}
	op, applied := tx.Operation(operation)
	first, _ := tx.Entry(tx.P.Placing.First)
	return applied && journal.Data[record.FileChange](tx, first).Operation == op.Seq
}

// addLedger brings one process's planned effects up to date, and adds those that stand to a result.
func addLedger(tx *journal.Snapshot, operation uuid.UUID, result *journal.Result, planned []journal.Effect) {
	brief := func(e *record.Effect) journal.Effect {
		shown := ShowEffect(tx, e)
		shown.Response = nil
		shown.Before = nil
		return shown
	}
	for i := range planned {
		id, _ := journal.ParseID(planned[i].ID)
		if e, ok := tx.Effect(id); ok && (e.Settlement != "" || e.Rows != nil || e.Exchange.Outcome == record.Held && planned[i].Status == record.Held) {
			planned[i] = brief(e)
		}
	}
	op, _ := tx.Operation(operation)
	for _, e := range tx.EffectsIn(op.Undid[record.Effects].Intersect(tx.Dead()[record.Effects]), 0, (*record.Effect).Stands) {
		result.StandsTotal++
		result.Stands = append(result.Stands, journal.StandingEffect{Effect: brief(e), Process: tx.P.Title()})
	}
	result.Stands = rewind.Foremost(result.Stands, journal.StandingEffect.NeedsPerson)
}

// TakenBack reports whether an operation is no longer live on any plane that it changed.
func TakenBack(tx *journal.Snapshot, op record.Operation) bool {
	changed := op.Undid.Union(op.Revived)
	if changed.Any().Len() == 0 {
		return tx.Dead()[record.Conversation].Has(op.Seq)
	}
	for plane, dead := range tx.Dead() {
		if changed[plane].Len() > 0 && !dead.Has(op.Seq) {
			return false
		}
	}
	return true
}

// StoredResult returns the result of an operation from the journal alone, as it stands now. The
// process is the one that was asked, or for an attached project any of its own.
func StoredResult(tx *journal.Snapshot, operationID string) (journal.Result, error) {
	if tx.Receipt(acrossReceipt(operationID), nil) {
		return resultAcross(tx, operationID, wire.Request{}), nil
	}
	keepers := []*journal.Snapshot{tx}
	if tx.P.Attached != nil {
		// The receipt is with the session that was named, or else with one of the project's agents.
		for _, session := range tx.Sessions(time.Time{}) {
			agent, _ := tx.Join(record.AgentOf(session.P.Name))
			keepers = append(keepers, session, agent)
		}
	}
	for _, keeper := range keepers {
		if keeper.Receipt(operationID, nil) {
			return Result(keeper, operationID, wire.Request{}, wire.Answer{})
		}
	}
	return journal.Result{}, fault.New(fault.EntryNotFound, "%s keeps no result of an operation %.60q", tx.P.Title(), operationID).
		WithHint("It may have been pruned, or asked of another agent.")
}

// Tried returns the effects whose compensation an operation tried.
func Tried(tx *journal.Snapshot, answer wire.Answer) []journal.Effect {
	var effects []journal.Effect
	for _, reversal := range answer.Tried {
		id, _ := journal.ParseID(reversal.Effect)
		if party, ok := tx.Join(reversal.Name); ok {
			if e, ok := party.Effect(id); ok {
				effects = append(effects, ShowEffect(party, e))
			}
		}
	}
	return effects
}

// Compensated returns the effects that a request to compensate has tried, in any thread. It is an
// error if a thread was left out.
func Compensated(tx *journal.Snapshot, operationID string, answer wire.Answer) ([]journal.Effect, error) {
	var whole across
	var names []string
	tx.Receipt(acrossReceipt(operationID), &whole)
	tx.Receipt(coveredReceipt(operationID), &names)
	effects := append([]journal.Effect{}, Tried(tx, answer)...)
	var left []string
	for _, name := range names {
		var own wire.Answer
		if member, ok := tx.Join(name); ok && member.Receipt(whole.Ticket, &own) {
			effects = append(effects, Tried(member, own)...)
			if own.Refused != nil {
				left = append(left, strconv.Quote(member.P.Title()))
			}
		}
	}
	slices.SortStableFunc(effects, leftLast)
	if len(left) > 0 {
		return effects, fault.New(fault.RewindBusy, "the effects of %s stay marked, since it was still busy", printable.Line(strings.Join(left, ", "), 200)).
			WithHint("The other threads are dealt with. Ask again for the rest.")
	}
	return effects, nil
}

func leftLast(a, b journal.Effect) int { return b.Timestamp.Compare(a.Timestamp) }

// resultAcross puts the result of an operation across threads together from theirs.
func resultAcross(tx *journal.Snapshot, operationID string, req wire.Request) journal.Result {
	var whole across
	tx.Receipt(acrossReceipt(operationID), &whole)
	result := journal.Result{Name: tx.P.Name, RewindEntryID: operationID, State: tx.P.State, ContextKeys: []string{}, FailedTotal: whole.Failed.Total, Newer: whole.Newer, Pruned: whole.Pruned}
	answerOf := func(member *journal.Snapshot) (answer wire.Answer) {
		member.Receipt(whole.Ticket, &answer)
		return answer
	}
	sum, part := newPlanSum(req), wire.Request{Compensate: req.Compensate}
	id, _ := journal.ParseID(operationID)
	for _, m := range tx.MembersChangedBy(id) {
		member, ok := tx.Join(m.Name)
		if !ok {
			continue
		}
		own, _ := Result(member, operationID, part, answerOf(member))
		sum.add(member.P, own.Plan)
		result.Stands = rewind.Foremost(append(result.Stands, own.Stands...), journal.StandingEffect.NeedsPerson)
		result.StandsTotal += own.StandsTotal
		result.Unrestored = append(result.Unrestored, own.Unrestored[:min(len(own.Unrestored), max(rewind.MaxListed-len(result.Unrestored), 0))]...)
		result.TakenBack = own.TakenBack && (result.TakenBack || sum.plan.Totals.Threads == 1)
		for _, e := range own.Compensations {
			if len(result.Compensations) < rewind.MaxListed || e.Status == record.CompensationFailed {
				result.Compensations = append(result.Compensations, e)
			}
		}
	}
	for _, failed := range whole.Failed.Items {
		if member, ok := tx.Join(failed.Name); ok {
			why := cmp.Or(answerOf(member).Refused, &failed.Refusal)
			result.Failed = append(result.Failed, journal.Unchanged{Thread: member.P.Thread, Code: why.Code, Message: why.Text()})
		}
	}
	slices.SortStableFunc(result.Compensations, leftLast)
	result.Plan = sum.finish()
	result.Mode, result.EntriesAffected = result.Plan.Mode, result.Plan.EntriesAffected
	return result
}

// announceAcross tells an agent's receivers how an operation across its threads has ended.
func announceAcross(tx *journal.Tx, op Operation) {
	event := journal.Event{Type: "process.rewound", Subject: op.ID, Actor: op.Request.Actor}
	if op.Request.Operation == wire.Compensate {
		// A thread that was left out is named in the answer.
		tried, _ := Compensated(tx.Snapshot, op.ID, wire.Answer{})
		reversed := slices.DeleteFunc(slices.Clone(tried), func(e journal.Effect) bool { return e.Status != record.Compensated })
		event.Type = "effect.compensated"
		event.Message = fmt.Sprintf("across threads: %d reversed, %d failed", len(reversed), len(tried)-len(reversed))
	} else {
		result := resultAcross(tx.Snapshot, op.ID, op.Request)
		event.Mode = result.Mode
		event.EntriesAffected = result.EntriesAffected
		event.Message = fmt.Sprintf("revert across threads: %d changed, %d not changed; of %s, %d still standing",
			result.Plan.Totals.Threads, result.FailedTotal, printable.Count(result.Plan.Totals.Effects, "effect"), result.StandsTotal)
	}
	tx.Summarize(event)
}
