package journal

import (
	"cmp"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// The values of the column effects.open.
const (
	effectClosed = iota
	effectUnknown
	effectCompensated
	effectStuck
	effectMarked
	// effectUnsent is a held call that was cancelled, or failed.
	effectUnsent
	effectHeld
)

// statusNumbers are the values of the column effects.status, and so a stored format.
var statusNumbers = map[string]int{
	record.Pending: 1, record.Done: 2, record.Refused: 3, record.InDoubt: 4, record.NeedsCompensation: 5,
	record.Compensated: 6, record.CompensationFailed: 7, record.Resolved: 8, record.Held: 9, record.Cancelled: 10,
}

// PutEffect saves an effect, and journals nothing.
func (tx *Tx) PutEffect(e *record.Effect) {
	tx.store.gate(e)
	open, live := effectClosed, !tx.Dead()[record.Effects].Has(e.Seq)
	switch {
	case e.Settlement == record.Compensated:
		open = effectCompensated
	case e.Settlement == record.CompensationFailed:
		open = effectStuck
	case e.Settlement == "" && e.Exchange.Unknown():
		open = effectUnknown
	case e.Exchange.Outcome == record.Held:
		open = effectHeld
	case e.Delay != nil && e.Settlement == "" && !e.Stands():
		open = effectUnsent
	case e.Stands() && !live:
		open = effectMarked
	}
	tx.exec(`INSERT INTO effects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (pid, seq) DO UPDATE SET open = excluded.open, status = excluded.status, fingerprint = excluded.fingerprint, doc = excluded.doc, at = excluded.at`,
		tx.id, e.Seq, e.ID, open, e.Exchange.Fingerprint, tx.encode(e), tx.agentID, e.Exchange.Sent.UnixMicro(), statusNumbers[e.Status(live)])
	if e.Delay != nil {
		tx.indexHeld(e)
	}
}

func (tx *Tx) indexHeld(e *record.Effect) {
	tx.exec(`DELETE FROM held WHERE pid = ? AND seq = ?`, tx.id, e.Seq)
	if due := e.Due(); due != 0 {
		tx.exec(`INSERT INTO held VALUES (?, ?, ?)`, tx.id, e.Seq, due)
	}
	tx.P.NextDue = tx.number(`SELECT due FROM held WHERE pid = ? ORDER BY due LIMIT 1`, tx.id)
}

// Held returns the held calls that are still to be made, the earliest first.
func (tx *Snapshot) Held(limit int) []*record.Effect {
	return docs[*record.Effect](tx.session,
		`SELECT doc FROM held JOIN effects USING (pid, seq) WHERE pid = ? ORDER BY due, seq LIMIT ?`, tx.id, limit)
}

// CountHeld returns how many calls Held would give with no limit.
func (tx *Snapshot) CountHeld() int64 {
	return tx.number(`SELECT COUNT(*) FROM held WHERE pid = ?`, tx.id)
}

// Unsent returns the newest held calls that were cancelled or failed, newest first.
func (tx *Snapshot) Unsent(limit int) []*record.Effect {
	return tx.effects(`open = ? ORDER BY seq DESC LIMIT ?`, effectUnsent, limit)
}

// Effect returns the effect with an id.
func (tx *Snapshot) Effect(id uuid.UUID) (*record.Effect, bool) {
	return first(tx.effects(`id = ?`, id))
}

// EffectsLike returns up to two effects whose ids start with some hex digits.
func (tx *Snapshot) EffectsLike(digits string) []*record.Effect {
	lo, hi, ok := idRange(digits)
	if !ok {
		return nil
	}
	return tx.effects(`id BETWEEN ? AND ? LIMIT 2`, lo, hi)
}

// Unresolved returns an effect of unknown outcome that made the same request, in the agent
// or any of its threads. One that is on its way in another thread is that thread's own work.
func (tx *Snapshot) Unresolved(fingerprint string) (*record.Effect, bool) {
	const same = `SELECT doc FROM effects WHERE agent = ? AND open > 0 AND open = ? AND fingerprint = ?`
	if own, ok := first(docs[*record.Effect](tx.session, same+` AND pid = ? LIMIT 1`, tx.agentID, effectUnknown, fingerprint, tx.id)); ok {
		return own, true
	}
	others := docs[*record.Effect](tx.session, same, tx.agentID, effectUnknown, fingerprint)
	return first(slices.DeleteFunc(others, func(e *record.Effect) bool { return e.Exchange.Outcome == record.Pending }))
}

// EffectsIn returns the newest effects in a set that keep accepts, newest first. A
// limit of zero means all, and a nil keep accepts all.
func (tx *Snapshot) EffectsIn(set span.Set, limit int, keep func(*record.Effect) bool) []*record.Effect {
	if limit == 0 {
		limit = math.MaxInt
	}
	// Most processes have few effects and some have many ranges, so the newest
	// effect says which range to look in next.
	var found []*record.Effect
	for len(set) > 0 && len(found) < limit {
		last := set[len(set)-1]
		newest := tx.number(`SELECT seq FROM effects WHERE pid = ? AND seq <= ? ORDER BY seq DESC LIMIT 1`, tx.id, last[1])
		if newest >= last[0] {
			page := tx.effects(`seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?`, last[0], newest, min(limit, 200))
			for _, e := range page {
				newest = e.Seq - 1
				if len(found) < limit && (keep == nil || keep(e)) {
					found = append(found, e)
				}
			}
		}
		set = set.Intersect(span.Of(1, newest))
	}
	return found
}

// Compensated returns the newest compensated effects, newest first.
func (tx *Snapshot) Compensated(limit int) []*record.Effect {
	return tx.effects(`open = ? ORDER BY seq DESC LIMIT ?`, effectCompensated, limit)
}

// OpenEffects returns the newest effects that need an operator: those marked, in
// doubt, or whose compensation failed.
func (tx *Snapshot) OpenEffects(limit int) []*record.Effect {
	var found []*record.Effect
	for _, open := range []int{effectUnknown, effectStuck, effectMarked} {
		found = append(found, tx.effects(`open = ? ORDER BY seq DESC LIMIT ?`, open, limit)...)
	}
	slices.SortFunc(found, func(a, b *record.Effect) int { return cmp.Compare(b.Seq, a.Seq) })
	return found[:min(len(found), limit)]
}

func (tx *Snapshot) effects(where string, args ...any) []*record.Effect {
	return docs[*record.Effect](tx.session, `SELECT doc FROM effects WHERE pid = ? AND `+where, append([]any{tx.id}, args...)...)
}

// Show returns an effect as users see it, given the dead set of the effects plane.
func Show(e *record.Effect, dead span.Set) Effect {
	shown := Effect{
		ID: e.ID.String(), Seq: e.Seq, Run: e.Run, Timestamp: e.Exchange.Sent, Tool: e.Tool, Description: e.Description(),
		Status: e.Status(!dead.Has(e.Seq)), Outcome: e.Exchange.Outcome, Args: e.Args, Error: e.Exchange.Error,
		Actor: e.Actor, Note: e.Note, Before: e.Before,
	}
	if e.Exchange.Outcome == record.Held {
		shown.Due = e.Delay.Leaves()
	}
	if e.Settlement == record.Compensated {
		shown.Checked = &e.Check.Back
	}
	shown.Changed = e.Check.Changed
	shown.Overwrote = e.Check.Overwrote
	shown.NotBack = e.Check.NotBack
	shown.ReverseLost = e.Stands() && slices.ContainsFunc(e.Reversal, func(x record.Exchange) bool { return x.Unknown() && x.Response == nil })
	shown.Reported = e.Exchange.Reported
	shown.Rows = e.Rows
	shown.Deferred = e.Deferred != nil && shown.Status != record.Done && e.Reversible()
	shown.Undone = dead.Has(e.Seq)
	if e.Exchange.Response != nil {
		shown.Response = e.Exchange.Response.JSON()
	}
	if e.Compensation != nil {
		shown.Compensation = &Compensation{Tool: e.Compensation.Tool, Args: e.Compensation.Args}
	}
	return shown
}

// UnknownEffects returns the effects after seq whose outcome is not known, oldest first.
func (tx *Snapshot) UnknownEffects(after int64) []*record.Effect {
	return tx.effects(`open = ? AND seq > ? ORDER BY seq`, effectUnknown, after)
}

// CountOpenEffects returns how many effects OpenEffects would give with no limit.
func (tx *Snapshot) CountOpenEffects() int64 {
	return tx.number(`SELECT COUNT(*) FROM effects WHERE pid = ? AND open IN (?, ?, ?)`, tx.id, effectUnknown, effectStuck, effectMarked)
}

// CountUnsettled counts the effects that need an operator or are held, in the process and
// all of its threads.
func (tx *Snapshot) CountUnsettled() int64 {
	return tx.number(`SELECT COUNT(*) FROM effects WHERE agent = ? AND open > 0 AND open IN (?, ?, ?, ?) AND ? IN (pid, agent)`,
		tx.agentID, effectUnknown, effectStuck, effectMarked, effectHeld, tx.id)
}

// IsMarked reports whether the effect stands although its run was undone.
func (e Effect) IsMarked() bool {
	return e.Status == record.NeedsCompensation || e.Status == record.CompensationFailed
}

// CanReverse reports a marked effect that is known to have happened, and has a reverse.
func (e Effect) CanReverse() bool {
	return e.IsMarked() && e.Outcome == record.Done && e.Compensation != nil
}

// NeedsPerson reports a marked effect that asking for its reverse may not settle.
func (e Effect) NeedsPerson() bool {
	return e.IsMarked() && (!e.CanReverse() || e.Status == record.CompensationFailed)
}
