package world

import (
	"maps"
	"slices"
)

// The model of a shop is its records, and a list of the calls that its threads have made.

// deed is one run, which makes one call.
type deed struct {
	thread string
	run    int
	// record is empty for mail. Value is what it writes or sends, and no other deed has it.
	record string
	value  string

	// outcome is "held", "done", "failed" or "in_doubt".
	outcome string
	// replaced is what the record held when the call left.
	replaced string
	// paused says that a refused operation has made the held call wait.
	paused bool
	undone bool

	reversed      bool
	reverseFailed bool
	// dud says that the service accepted its reverse and did nothing.
	dud bool
}

// status is what the ledger must say.
func (d *deed) status() string {
	switch {
	case d.reversed:
		return "compensated"
	case d.reverseFailed:
		return "compensation_failed"
	case d.outcome == "held" && d.undone:
		return "cancelled"
	case d.outcome != "failed" && d.undone:
		return "needs_compensation"
	}
	return d.outcome
}

func (d *deed) waits() bool { return d.status() == "held" }

func (d *deed) isReversible() bool { return d.outcome == "done" && d.record != "" && !d.reversed }

type ledger struct {
	records map[string]string
	// deeds is in the order in which they were asked for, and left in that in which they left.
	deeds []*deed
	left  []*deed
	// opaque says that the product cannot tell which record a call changes, as for a client's function.
	opaque bool
}

func (l *ledger) where(keep func(*deed) bool) []*deed {
	return slices.DeleteFunc(slices.Clone(l.deeds), func(d *deed) bool { return !keep(d) })
}

// leave makes a call, and returns what the service must have seen.
func (l *ledger) leave(d *deed, m mood) []write {
	d.outcome = map[mood]string{works: "done", refuses: "failed", losesAnswer: "in_doubt", losesRequest: "in_doubt"}[m]
	l.left = append(l.left, d)
	switch {
	case m == refuses || m == losesRequest:
		return nil
	case d.record == "":
		return []write{{Path: "/mail", Value: d.value}}
	}
	d.replaced = l.records[d.record]
	l.records[d.record] = d.value
	return []write{{Path: "/set", ID: d.record, Value: d.value, Replaced: d.replaced}}
}

// reversal is a request to reverse some deeds.
type reversal struct {
	deeds     []*deed
	overwrite bool
	// named says that the deeds were given by their ids.
	named bool
	// busy is a thread that cannot be changed.
	busy  string
	moods map[string]mood
}

// reverse goes through the deeds, the last to leave first. One that stays standing holds up the
// older ones of its thread and of its record. It returns what the service must have seen.
func (l *ledger) reverse(r reversal) (writes []write) {
	r.moods = maps.Clone(r.moods)
	heldUp := map[string]bool{r.busy: true}
	for _, d := range slices.Backward(l.left) {
		if !slices.Contains(r.deeds, d) || !d.isReversible() {
			continue
		}
		if !heldUp[d.thread] && !heldUp[d.record] {
			writes = append(writes, l.reverseOne(d, r)...)
			d.reverseFailed = !d.reversed
		}
		if !d.reversed {
			heldUp[d.thread] = true
			heldUp[d.record] = !l.opaque
		}
	}
	return writes
}

func (l *ledger) reverseOne(d *deed, r reversal) []write {
	found := l.records[d.record]
	d.dud = d.dud && !r.named
	switch {
	case found == d.replaced:
		d.reversed = true
		return nil
	case d.dud, found != d.value && !r.overwrite, r.moods[d.record] == refuses:
		return nil
	case r.moods[d.record] == ignores:
		d.dud = true
		return nil
	}
	// A read settles a reverse whose answer was lost, and one that never arrived is sent again.
	d.reversed = true
	l.records[d.record] = d.replaced
	return []write{{Path: "/restore", ID: d.record, Value: d.replaced, Of: d.value, Replaced: found}}
}
