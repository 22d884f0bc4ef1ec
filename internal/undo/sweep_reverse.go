package undo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// reverses reports whether the operation compensates.
func (s *sweep) reverses() bool { return s.part.Compensate || s.part.Operation == wire.Compensate }

// reverseAndRelease reverses the effects of all threads in one order, and releases each changed
// thread that has none left to wait for.
func (s *sweep) reverseAndRelease(ctx context.Context) error {
	var effects, again []journal.MemberEffect
	stages := map[string]stage{}
	err := s.read(ctx, func(tx *journal.Snapshot) error {
		for _, name := range s.names {
			if member, ok := tx.Join(name); ok {
				stages[name] = s.stageOf(member)
				effects = append(effects, reverse.Of(name, s.standing(member))...)
				if stages[name] == changed {
					again = append(again, reverse.Of(name, toApplyAgain(member, s.whole))...)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.until = time.Now().Add(sweepTime)
	var failure atomic.Pointer[error]
	endings := reverse.Run(effects, func(e journal.MemberEffect) reverse.Ending {
		ending, err := s.try(ctx, e, stages[e.Name])
		if err != nil {
			failure.Store(&err)
		}
		return ending
	})
	if err := failure.Load(); err != nil {
		return *err
	}

	if unfinished := slices.Contains(slices.Collect(maps.Values(stages)), unchanged); len(again) > 0 && (unfinished || s.applyAgain(ctx, again) != nil) {
		// The rows go in one order, so those threads wait for the others.
		for _, e := range again {
			stages[e.Name] = unchanged
		}
	}
	waits := map[string]bool{}
	for i, e := range effects {
		waits[e.Name] = waits[e.Name] || endings[i] == reverse.Waits
	}
	var working errgroup.Group
	working.SetLimit(sweepWidth)
	for _, name := range s.names {
		if stages[name] == changed && !waits[name] {
			working.Go(func() error { return ignoreErased(s.releaseReversed(ctx, name)) })
		}
	}
	return working.Wait()
}

// applyAgain applies the rows of all threads again, in the order in which they were written.
func (s *sweep) applyAgain(ctx context.Context, effects []journal.MemberEffect) error {
	reverse.NewestFirst(effects)
	for _, e := range slices.Backward(effects) {
		if e.SettledBy == s.whole.ID {
			continue
		}
		due := wire.Reversal{Name: e.Name, Effect: e.ID.String()}
		if _, err := s.core.compensateWithRetries(ctx, Attempt{Owner: s.by.Owner, Number: 1}, s.operation(e.Name), nil, due); ignoreErased(err) != nil {
			return err
		}
	}
	return nil
}

// standing returns the effects of a thread that the operation has yet to reverse. Those of a thread
// that it has not changed count too, since older ones on the same things must wait for them.
func (s *sweep) standing(member *journal.Snapshot) []*record.Effect {
	if !s.reverses() {
		return nil
	}
	if !rewind.Filters(s.part) || member.Receipt(s.whole.ID, nil) {
		return inScope(member, s.operation(member.P.Name), (*record.Effect).Reversible)
	}
	var picked span.Set
	for _, run := range rewind.Picked(member, s.part) {
		picked = picked.Union(member.Extent(run))
	}
	return member.EffectsIn(picked, 0, (*record.Effect).Reversible)
}

func (s *sweep) try(ctx context.Context, e journal.MemberEffect, at stage) (reverse.Ending, error) {
	switch {
	case at == finished || e.SettledBy == s.whole.ID:
		return reverse.Stands, nil
	case at == unchanged || s.outOfTime():
		return reverse.Waits, nil
	}
	by := Attempt{Owner: s.by.Owner, Number: 1}
	if s.by.Owner != "" && s.by.Retried() {
		// An earlier attempt at this step may have sent it.
		by.Number++
	}
	done, err := s.core.compensateWithRetries(ctx, by, s.operation(e.Name), nil, wire.Reversal{Name: e.Name, Effect: e.ID.String()})
	if err != nil || done.Error != "" {
		return reverse.Stands, ignoreErased(err)
	}
	return reverse.Reversed, nil
}

// releaseReversed releases a thread, and answers with the effects that were tried.
func (s *sweep) releaseReversed(ctx context.Context, name string) error {
	answer, err := Read(ctx, s.core, name, func(tx *journal.Snapshot) (answer wire.Answer, _ error) {
		untried := 0
		for _, e := range inScope(tx, s.operation(name), func(*record.Effect) bool { return true }) {
			if e.SettledBy == s.whole.ID {
				answer.Tried = append(answer.Tried, wire.Reversal{Name: name, Effect: e.ID.String()})
			} else if e.Reversible() {
				untried++
			}
		}
		if untried > 0 {
			answer.Warnings = append(answer.Warnings, fmt.Sprintf(
				"Compensation stopped at a later effect that still stands, and left %s marked.", printable.Count(untried, "older one")))
		}
		return answer, nil
	})
	if err != nil {
		return err
	}
	return s.release(ctx, name, answer)
}
