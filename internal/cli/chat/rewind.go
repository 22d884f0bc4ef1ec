package chat

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// modes holds the modes of a rewind, in the order in which they are offered.
var modes = []struct{ name, key, label string }{
	{host.Both, "b", "everything"},
	{host.ConversationOnly, "c", "conversation only"},
	{host.CodeOnly, "s", "state and files only"},
	{host.FilesOnly, "f", "files only"},
	{host.Summarize, "a", "add a summary note"},
}

// pick offers the live turns that hold a person's text, newest first.
func (s *session) pick(ctx context.Context) (outcome, error) {
	// A process with many webhooks is not searched back for ever.
	const most, pages = 50, 10
	if err := s.idle(ctx); err != nil {
		return outcome{}, err
	}
	var turns []host.Run
	for before, read := int64(0), 0; len(turns) < most && read < pages; read++ {
		runs, err := s.client.Runs(ctx, s.name, before, page)
		if err != nil {
			return outcome{}, err
		}
		for _, run := range slices.Backward(runs) {
			if run.Trigger == record.TriggerManual && !slices.Contains(run.Undone, "conversation") && len(turns) < most {
				turns = append(turns, run)
			}
		}
		if len(runs) < page {
			break
		}
		before = runs[0].Number
	}
	if len(turns) == 0 {
		return outcome{}, fault.New(fault.NothingToUndo, "there is no earlier prompt to go back to")
	}
	return outcome{turns: turns}, nil
}

func (s *session) proposeRewind(ctx context.Context, turn host.Run, mode string, diff bool) (proposal, error) {
	return s.propose(ctx, wire.Request{Operation: wire.Rewind, TargetEntryID: turn.EntryID, Mode: mode, Diff: diff})
}

// rewind returns the action that applies a plan that was shown. If the turn leaves
// the conversation, its prompt is offered for editing.
func (s *session) rewind(turn host.Run, p proposal) action {
	then := func(_ context.Context, done applied) (outcome, error) {
		if done.Mode != host.Both && done.Mode != host.ConversationOnly {
			return outcome{}, nil
		}
		return outcome{draft: escaped(turn.Input), takenBack: true}, nil
	}
	if p.plan.Totals.Conflicts > 0 {
		return func(ctx context.Context) (outcome, error) { return s.confirm(ctx, p, "Rewind", then) }
	}
	return s.apply(p, then)
}
