package reverse

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// sideBySide is how many reverses run at once.
const sideBySide = 16

// NewestFirst sorts effects into the order of their reverses: the opposite of that in which they
// left. A held call left when it was made, not when it was asked for.
func NewestFirst(effects []journal.MemberEffect) {
	slices.SortStableFunc(effects, func(a, b journal.MemberEffect) int {
		return cmp.Or(b.Exchange.Sent.Compare(a.Exchange.Sent), cmp.Compare(b.Seq, a.Seq))
	})
}

// Ending is what became of one reverse in [Run]. Of two, the greater holds the older ones back.
type Ending int

// The endings.
const (
	Reversed Ending = iota
	// Stands means that it failed, or comes after one that did.
	Stands
	// Waits means that it cannot be tried yet, or comes after one that cannot.
	Waits
)

// turn is one effect's place in the order.
type turn struct {
	ended  chan struct{}
	ending Ending
}

// Run calls try for effects, newest first, and returns each one's ending in that order. An effect
// waits for the newer ones of its process and of the things that it touched, and is not tried unless
// those are reversed. Others run side by side, but one whose things are not known runs alone.
func Run(effects []journal.MemberEffect, try func(journal.MemberEffect) Ending) []Ending {
	NewestFirst(effects)
	turns := make([]*turn, len(effects))
	latest := map[string]*turn{}
	slots := make(chan struct{}, sideBySide)
	var running sync.WaitGroup
	for i, e := range effects {
		own := &turn{ended: make(chan struct{})}
		turns[i] = own
		var newer []*turn
		for _, key := range append(touched(e), e.Name) {
			if other := latest[key]; other != nil {
				newer = append(newer, other)
			}
			latest[key] = own
		}
		take := func() { own.take(newer, slots, func() Ending { return try(e) }) }
		if len(e.Things) > 0 {
			running.Go(take)
			continue
		}
		running.Wait()
		take()
	}
	running.Wait()

	endings := make([]Ending, len(turns))
	for i, t := range turns {
		endings[i] = t.ending
	}
	return endings
}

func touched(e journal.MemberEffect) []string { return slices.Concat(e.Things, e.Made) }

func (t *turn) take(newer []*turn, slots chan struct{}, try func() Ending) {
	defer close(t.ended)
	for _, other := range newer {
		<-other.ended
		t.ending = max(t.ending, other.ending)
	}
	if t.ending == Reversed {
		slots <- struct{}{}
		t.ending = try()
		<-slots
	}
}

// Overlaps warns of each later effect, in any thread, that touched the same thing as one which is
// to be reversed. It leaves out those for which goes is true.
func Overlaps(tx *journal.Snapshot, effects []journal.MemberEffect, goes func(member *journal.Snapshot, e *record.Effect) bool) (warnings []string) {
	const most = 20
	effects = slices.DeleteFunc(slices.Clone(effects), func(e journal.MemberEffect) bool { return len(touched(e)) == 0 })
	NewestFirst(effects)
	own := map[uuid.UUID]bool{}
	oldest := map[string]journal.MemberEffect{}
	var since time.Time
	for _, e := range effects {
		own[e.ID] = true
		if !e.Reversible() {
			continue
		}
		since = e.Exchange.Sent
		for _, thing := range touched(e) {
			oldest[thing] = e
		}
	}
	if since.IsZero() {
		return nil
	}
	for _, later := range slices.Backward(tx.EffectsSince(since)) {
		i := slices.IndexFunc(touched(later), func(thing string) bool {
			earlier, shared := oldest[thing]
			return shared && earlier.Exchange.Sent.Before(later.Exchange.Sent)
		})
		if i < 0 || own[later.ID] || !later.Stands() || len(warnings) == most {
			continue
		}
		if member, ok := tx.Join(later.Name); ok && !goes(member, later.Effect) {
			warnings = append(warnings, overlap(oldest[touched(later)[i]], later, member.P))
		}
	}
	return warnings
}

func overlap(earlier, later journal.MemberEffect, owner *record.Process) string {
	who := fmt.Sprintf("Run %d", later.Run)
	if earlier.Name != later.Name {
		who += fmt.Sprintf(" of %q", owner.Title())
	}
	return fmt.Sprintf("%s later touched the same thing as the effect %.8s (%s), with %.8s (%s). Compensating the earlier one may overwrite that.",
		who, earlier.ID.String(), earlier.Tool, later.ID.String(), later.Tool)
}

// Of returns the effects of one process as those of a member.
func Of(name string, effects []*record.Effect) []journal.MemberEffect {
	owned := make([]journal.MemberEffect, len(effects))
	for i, e := range effects {
		owned[i] = journal.MemberEffect{Name: name, Effect: e}
	}
	return owned
}

// IsUndone reports whether an effect's run has been taken out.
func IsUndone(member *journal.Snapshot, e *record.Effect) bool {
	return member.Dead()[record.Effects].Has(e.Seq)
}
