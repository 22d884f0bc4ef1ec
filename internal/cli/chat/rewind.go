package chat

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// modes holds the modes of a rewind, in the order in which they are offered.
var modes = []struct{ name, key, label string }{
	{rewind.Both, "b", "everything"},
	{rewind.ConversationOnly, "c", "conversation only"},
	{rewind.CodeOnly, "s", "state and files only"},
	{rewind.FilesOnly, "f", "files only"},
	{rewind.Summarize, "a", "add a summary note"},
}

// pick offers the live turns that hold a person's text, newest first.
func (s *session) pick(ctx context.Context) (outcome, error) {
	// A process with many webhooks is not searched back for ever.
	const most, pages = 50, 10
	if err := s.idle(ctx); err != nil {
		return outcome{}, err
	}
	var turns []journal.Run
	for before, read := int64(0), 0; len(turns) < most && read < pages; read++ {
		runs, err := s.client.Runs(ctx, s.name, service.RunsQuery{Before: before, Limit: page})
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

func (s *session) proposeRewind(ctx context.Context, turn journal.Run, mode string, diff bool) (proposal, error) {
	return s.propose(ctx, wire.Request{Operation: wire.Rewind, TargetEntryID: turn.EntryID, Mode: mode, Diff: diff})
}

// rewind returns the action that applies a plan that was shown. If the turn leaves
// the conversation, its prompt is offered for editing.
func (s *session) rewind(turn journal.Run, p proposal) action {
	then := func(_ context.Context, done applied) (outcome, error) {
		if done.Mode != rewind.Both && done.Mode != rewind.ConversationOnly {
			return outcome{}, nil
		}
		return outcome{draft: escaped(turn.Input), takenBack: true}, nil
	}
	if p.plan.Totals.Conflicts > 0 {
		return func(ctx context.Context) (outcome, error) { return s.confirm(ctx, p, "Rewind", then) }
	}
	return s.apply(p, then)
}
