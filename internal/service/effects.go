package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// EffectQuery picks effects. A zero field picks all.
type EffectQuery struct {
	Status, Tool string
	Since, Until time.Time
	// AllThreads refuses a thread's name, and gives each effect a Cursor. An agent includes its
	// threads also without it.
	AllThreads bool
	// Before is an exclusive bound for paging: a Cursor, or a seq, which leaves out the threads.
	Before int64
	// Limit is 500 if zero, which is also the most.
	Limit int
}

func (q EffectQuery) picks(status, tool string, sent time.Time) bool {
	return (q.Status == "" || q.Status == status) && (q.Tool == "" || q.Tool == tool) && !sent.Before(q.Since) && (q.Until.IsZero() || sent.Before(q.Until))
}

// Effects returns the newest effects of a process and its threads that match, oldest first.
func (s *Service) Effects(ctx context.Context, name string, q EffectQuery) ([]Effect, error) {
	if q.Status != "" && !slices.Contains(record.Statuses, q.Status) {
		return nil, fault.New(fault.InvalidField, "there is no status %.40q", q.Status).
			WithHint("The statuses are: %s.", strings.Join(record.Statuses, ", "))
	}
	across, err := s.ListsThreads(ctx, name, q.Before)
	if err != nil {
		return nil, err
	}
	if q.AllThreads || across {
		return s.effectsOfAllThreads(ctx, name, q)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Effect, error) {
		dead := tx.Dead()[record.Effects]
		within := span.Of(1, min(cmp.Or(q.Before, journal.End)-1, tx.P.Head))
		if q.Status == record.NeedsCompensation {
			within = within.Intersect(dead)
		}
		effects := []Effect{}
		for _, e := range slices.Backward(tx.EffectsIn(within, page(cmp.Or(q.Limit, 500)), func(e *record.Effect) bool {
			return q.picks(e.Status(!dead.Has(e.Seq)), e.Tool, e.Exchange.Sent)
		})) {
			effects = append(effects, undo.ShowEffect(tx, e))
		}
		return effects, nil
	})
}

// Settlement says who settles an effect or decides on a call, and why.
type Settlement struct {
	Actor string `json:"actor,omitempty"`
	Note  string `json:"note,omitempty"`
}

func (s *Service) operator(by Settlement) (undo.Operator, error) {
	if len(by.Note) > rewind.MaxNote {
		return undo.Operator{}, fault.New(fault.TooLarge, "the note is over %d KiB", rewind.MaxNote>>10)
	}
	return undo.Operator{Actor: s.core.Actor(by.Actor), Note: by.Note}, nil
}

// Selection picks effects to compensate. The zero value picks all that are marked.
type Selection struct {
	// IDs are those of effects, or of operations, which stand for the effects that they marked.
	IDs []string
	// Tool keeps only the effects of one tool.
	Tool string
	// Conflicts is "overwrite" to send a reverse also where the record has changed since.
	Conflicts string
	// Threads can be "all", which refuses a thread's name. An agent includes its threads also without it.
	Threads string
	// PlanID makes the request fail with PLAN_STALE unless the effects are that plan's.
	PlanID string
}

func (which Selection) request() wire.Request {
	return wire.Request{Operation: wire.Compensate, Effects: which.IDs, Tool: which.Tool, Threads: which.Threads, Conflicts: which.Conflicts, PlanID: which.PlanID}
}

// CompensationPlan is what compensating would do.
type CompensationPlan struct {
	// Effects holds the first 200 that would be reversed, in that order.
	Effects []Effect `json:"effects"`
	// Total counts them all, and Left the selected ones that stand and cannot be reversed.
	Total    int      `json:"total"`
	Left     int      `json:"left"`
	Warnings []string `json:"warnings"`
	PlanID   string   `json:"plan_id"`
}

// PlanCompensation returns what [Service.Compensate] would do, and changes nothing.
func (s *Service) PlanCompensation(ctx context.Context, name string, which Selection) (CompensationPlan, error) {
	if err := rewind.Check(which.request()); err != nil {
		return CompensationPlan{}, err
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (CompensationPlan, error) {
		plan, err := undo.PlanCompensation(tx, which.request())
		return CompensationPlan(plan), err
	})
}

// Compensate reverses some effects of a process and its threads, the last to leave first. It queues
// with the process's rewinds. It returns the effects that were named or tried; one with the status
// compensation_failed has stopped the older ones of its thread, and of the same record.
func (s *Service) Compensate(ctx context.Context, name string, which Selection, by Settlement) ([]Effect, error) {
	req := which.request()
	req.Actor = s.core.Actor(by.Actor)
	req.Note = by.Note
	id, answer, err := s.ask(ctx, name, req)
	if err != nil {
		return nil, err
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Effect, error) {
		tried, err := undo.Compensated(tx, id, answer)
		// That fails unless every id is an effect's.
		if named, _ := undo.ShowEffects(tx, which.IDs); len(named) > 0 {
			return named, err
		}
		return tried, err
	})
}

// Resolve records that effects were settled by other means, all or none.
func (s *Service) Resolve(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	return s.actOn(ctx, name, ids, undo.Resolve, by)
}

// Allow lets a tool be called again for the once_per values of effects that no longer stand.
func (s *Service) Allow(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	return s.actOn(ctx, name, ids, undo.Allow, by)
}

// Cancel drops held calls for good, all or none. One that has begun cannot be dropped.
func (s *Service) Cancel(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	return s.actOn(ctx, name, ids, undo.Cancel, by)
}

// Release has held calls made now, also in a suspended process. It waits up to a minute for
// their outcomes, and returns the effects as they are then.
func (s *Service) Release(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	attached, err := s.IsAttached(ctx, name)
	if err != nil {
		return nil, err
	}
	// An attached agent holds no calls, so the answer for it is that there is no such effect.
	if _, idle := s.hosting.(NoHost); idle && !attached {
		return nil, undo.ErrNoHost()
	}
	effects, err := s.actOn(ctx, name, ids, undo.Release, by)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for i, e := range effects {
		// A thread's commit does not wake those who wait for its agent.
		err = s.core.Store.Await(waiting, record.Within(name, e.Thread), func(tx *journal.Tx) (ended bool, err error) {
			now, err := undo.FindEffect(tx.Snapshot, e.ID)
			if err != nil {
				return false, err
			}
			effects[i] = undo.ShowEffect(tx.Snapshot, now)
			return now.Due() == 0 && now.Exchange.Outcome != record.Pending, nil
		})
		if waiting.Err() != nil {
			return effects, ctx.Err()
		}
		if err != nil {
			break
		}
	}
	return effects, err
}

func (s *Service) actOn(ctx context.Context, name string, ids []string, verb undo.Verb, by Settlement) ([]Effect, error) {
	operator, err := s.operator(by)
	if err != nil {
		return nil, err
	}
	return s.core.ActOn(ctx, name, ids, verb, operator)
}

// Approve lets a call that waits in a process or one of its threads go ahead.
// Its id is in [Status].
func (s *Service) Approve(ctx context.Context, name, id string, by Settlement) error {
	return s.decide(ctx, name, id, record.Approved, by)
}

// Deny refuses the call that waits. The model gets the note.
func (s *Service) Deny(ctx context.Context, name, id string, by Settlement) error {
	return s.decide(ctx, name, id, record.Denied, by)
}

func (s *Service) decide(ctx context.Context, name, id, decision string, by Settlement) error {
	operator, err := s.operator(by)
	if err != nil {
		return err
	}
	return s.core.Decide(ctx, name, id, decision, operator)
}

// ClearAlarm lets a tool run unasked again, in the agent and all its threads. The calls that
// already wait go on waiting.
func (s *Service) ClearAlarm(ctx context.Context, name, tool string, by Settlement) (Status, error) {
	operator, err := s.operator(by)
	if err != nil {
		return Status{}, err
	}
	agent := record.AgentOf(name)
	err = s.core.Change(ctx, agent, func(tx *journal.Tx) error {
		if !tx.ClearAlarm(tool) {
			return fault.New(fault.NotFound, "%s has no alarm raised for %.80q", agent, tool).WithHint("See its alarms with: unstitch status %s", agent)
		}
		tx.Emit(journal.Event{Type: "tool.alarm_cleared", Tool: tool, Actor: operator.Actor, Message: operator.Note})
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	return s.Status(ctx, agent)
}
