package chat

import (
	"context"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// proposal is an operation on the process with a name, and the plan that is shown for it.
type proposal struct {
	name string
	req  wire.Request
	plan journal.Plan
}

func (p proposal) review() review.Review { return review.OfPlan(p.name, p.plan, time.Now()) }

// applied is an operation's result, with the prompts that it took out.
type applied struct {
	journal.Result
	gone []journal.Message
}

// sequel says what follows an operation.
type sequel func(context.Context, applied) (outcome, error)

func nothingMore(context.Context, applied) (outcome, error) { return outcome{}, nil }

func (s *session) idle(ctx context.Context) error {
	status, err := s.client.Status(ctx, s.name)
	if err == nil && inFlight(status) {
		return fault.New(fault.RewindBusy, "a turn is in flight").WithHint("Wait for it, or end it with /interrupt.")
	}
	return err
}

func (s *session) propose(ctx context.Context, req wire.Request) (proposal, error) {
	req.Actor = actor
	plan, err := s.client.Plan(ctx, s.name, req)
	// The diffs are for the person, and neither a variant nor the operation needs them.
	req.Diff = false
	return proposal{s.name, req, plan}, err
}

// apply returns the action that applies a proposal, if its plan still holds.
func (s *session) apply(p proposal, then sequel) action {
	return func(ctx context.Context) (outcome, error) {
		if err := s.idle(ctx); err != nil {
			return outcome{}, err
		}
		before, err := s.client.Conversation(ctx, s.name, "", shown)
		if err != nil {
			return outcome{}, err
		}
		p.req.PlanID, p.req.WaitTimeout = p.plan.PlanID, new(0.0)
		result, err := s.client.Apply(ctx, s.name, p.req)
		if err != nil {
			return outcome{}, err
		}
		s.applied[result.RewindEntryID] = true
		done := applied{Result: result}
		// The operation stands even if this read fails, and its prompt must not be lost.
		if after, err := s.client.Conversation(ctx, s.name, "", shown); err == nil {
			done.gone = promptsOnlyIn(before, after)
		}
		out, err := then(ctx, done)
		out.lines, out.applied = append(report(s.name, done), out.lines...), true
		return out, err
	}
}

// promptsOnlyIn compares two windows on the conversation, as far back as both reach.
func promptsOnlyIn(these, others []journal.Message) []journal.Message {
	return slices.DeleteFunc(slices.Clone(these), func(m journal.Message) bool {
		unseen := len(others) == shown && m.Seq < others[0].Seq
		return m.Role != "user" || unseen || slices.ContainsFunc(others, func(o journal.Message) bool { return o.Seq == m.Seq })
	})
}

// confirm returns the question to ask before a proposal. Each choice is planned now,
// so that what is applied is what stood when the person was asked.
func (s *session) confirm(ctx context.Context, p proposal, verb string, then sequel) (outcome, error) {
	type variant struct {
		key, label string
		offered    bool
		adjust     func(*wire.Request)
	}
	conflicts := p.review().Offers(review.Keep)
	reversible := p.review().Offers(review.Compensate)
	q := &question{title: verb + "?"}
	if !conflicts {
		q.choices = append(q.choices, choice{"y", "all of it", s.apply(p, then)})
	}
	for _, v := range []variant{
		{"k", "all of it, but keep the files in conflict", conflicts, func(r *wire.Request) { r.Conflicts = "keep" }},
		{"o", "all of it, and overwrite the files in conflict", conflicts, func(r *wire.Request) { r.Conflicts = "overwrite" }},
		{"r", "all of it, and reverse the effects", reversible && !conflicts, func(r *wire.Request) { r.Compensate = true }},
		{"c", "conversation only", p.req.Operation != wire.Redo && p.plan.Mode == rewind.Both && p.req.Paths == nil, func(r *wire.Request) { r.Mode = rewind.ConversationOnly }},
	} {
		if !v.offered {
			continue
		}
		req := p.req
		v.adjust(&req)
		other, err := s.propose(ctx, req)
		if err != nil {
			return outcome{}, err
		}
		q.choices = append(q.choices, choice{v.key, v.label, s.apply(other, then)})
	}
	return outcome{lines: append(planDiff(p), say(warning, "%s", describe(p))), question: q}, nil
}

// takeBack undoes turns, and asks first if that reaches beyond the journal.
func (s *session) takeBack(ctx context.Context, count int, verb string, then sequel) (outcome, error) {
	if err := s.idle(ctx); err != nil {
		return outcome{}, err
	}
	p, err := s.propose(ctx, wire.Request{Operation: wire.Undo, Count: &count, Diff: true})
	if err != nil {
		return outcome{}, err
	}
	if p.plan.Totals.Files > 0 || p.review().Standing() > 0 || p.plan.Totals.Effects > len(p.plan.Effects) {
		return s.confirm(ctx, p, verb, then)
	}
	return s.apply(p, then)(ctx)
}

func (s *session) undo(ctx context.Context, count int) (outcome, error) {
	return s.takeBack(ctx, count, "Undo", handBack)
}

// handBack offers the oldest undone prompt for editing. A webhook's payload is
// untrusted, and must not come back as the person's own words.
func handBack(_ context.Context, done applied) (outcome, error) {
	if len(done.gone) > 0 && done.gone[0].Trigger != record.TriggerManual {
		return outcome{}, nil
	}
	return outcome{draft: escaped(done.Prefill), takenBack: done.Prefill != ""}, nil
}

func (s *session) retry(ctx context.Context) (outcome, error) {
	const turn = 8 // messages to look through, past any summary notes
	messages, err := s.client.Conversation(ctx, s.name, "", turn)
	if err != nil {
		return outcome{}, err
	}
	if prompts := promptsOnlyIn(messages, nil); len(prompts) > 0 && prompts[len(prompts)-1].Trigger != record.TriggerManual {
		return outcome{}, fault.New(fault.InvalidState, "the last turn was not a person's text").
			WithHint("Run its event again with: unstitch revert %s run:%d --rerun", render.ShellWord(s.name), prompts[len(prompts)-1].Run)
	}
	return s.takeBack(ctx, 1, "Undo, and send the prompt again", func(ctx context.Context, done applied) (outcome, error) {
		if len(done.gone) == 0 || done.gone[0].Trigger != record.TriggerManual {
			return handBack(ctx, done)
		}
		return s.send(ctx, done.Prefill)
	})
}

func (s *session) redo(ctx context.Context) (outcome, error) {
	if err := s.idle(ctx); err != nil {
		return outcome{}, err
	}
	p, err := s.propose(ctx, wire.Request{Operation: wire.Redo, Diff: true})
	if err != nil {
		return outcome{}, err
	}
	if p.plan.Totals.Conflicts > 0 || p.review().Standing() > 0 {
		return s.confirm(ctx, p, "Redo", nothingMore)
	}
	return s.apply(p, nothingMore)(ctx)
}
