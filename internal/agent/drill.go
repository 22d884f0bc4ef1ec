package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// drill takes one call and its revert through the steps that a hosted agent's take.
type drill struct {
	*Runner
	service.Drill
	name string
}

// Drill reads a record, makes a call, reverses it, and reads again. The journal is one of its own.
func (r *Runner) Drill(ctx context.Context, m *manifest.Manifest, asked service.Drill) (out service.Drilled, err error) {
	d, contents, err := r.Build(ctx, m)
	if err != nil {
		return out, err
	}
	tool, found := d.Find(asked.Tool)
	switch {
	case !found:
		return out, fault.New(fault.NotFound, "%s has no tool %.80q", m.Name, asked.Tool).WithHint("List them with: unstitch validate FILE")
	case tool.Rules.Compensate == nil && (tool.Rules.Request != nil || tool.Server != nil || tool.Shell != nil):
		return out, fault.New(fault.InvalidState, "%s has no reverse, so the call was not made", asked.Tool).WithHint("Give it a compensate in the manifest.")
	}
	d.Unattended()
	if _, _, err := r.Deploy(ctx, d, contents); err != nil {
		return out, err
	}
	t := drill{Runner: r, Drill: asked, name: strings.TrimSuffix(m.Name+"/"+asked.Thread, "/")}
	first, err := t.read(ctx, tool)
	if err != nil {
		return out, err
	}
	run, err := t.call(ctx, asked.Tool, asked.Args)
	if err != nil {
		return out, err
	}
	// The call may have removed the record, and the reverse must be tried whatever these find.
	second, _ := t.read(ctx, tool)
	if out.Effects, err = t.reverse(ctx, run); err != nil {
		return out, err
	}
	last, _ := t.read(ctx, tool)
	if tool.Rules.Before != nil {
		reader, _ := d.Find(tool.Rules.Before.Tool)
		out.Compared = true
		out.Changed = reverse.Differences(reader, first, second)
		out.NotBack = reverse.Differences(reader, first, last)
	}
	return out, nil
}

// read runs the tool's before, if it has one.
func (t drill) read(ctx context.Context, tool manifest.Binding) (json.RawMessage, error) {
	rule := tool.Rules.Before
	if rule == nil {
		return nil, nil
	}
	args, err := reverse.Args(rule, template.Scope{"args": t.Args, "thread": record.Quote(t.Thread), "metadata": t.Metadata})
	if err != nil {
		return nil, err
	}
	run, err := t.call(ctx, rule.Tool, args)
	switch {
	case err != nil:
		return nil, err
	case run.Error != "":
		return nil, fault.New(fault.InvalidState, "the call was not made, because %s failed: %s", rule.Tool, run.Error)
	case json.Valid([]byte(run.Response)):
		return json.RawMessage(run.Response), nil
	}
	return record.Quote(run.Response), nil
}

func (t drill) call(ctx context.Context, tool string, args json.RawMessage) (run journal.Run, err error) {
	event, err := DirectCall(tool, args)
	if err != nil {
		return run, err
	}
	if event.Metadata, err = checkMetadata(t.Metadata); err != nil {
		return run, err
	}
	if err := t.Accept(ctx, t.name, event); err != nil {
		return run, err
	}
	for {
		p, err := undo.Read(ctx, t.core, t.name, func(tx *journal.Snapshot) (*record.Process, error) { return tx.P, nil })
		if err != nil {
			return run, err
		}
		step := wire.StepInput{Name: p.Name, Run: p.Runs}
		if p.Ready() {
			step.Run++
		} else if p.Open == nil {
			return t.core.Outcome(ctx, t.name, event.EventID)
		}
		if err := t.Advance(ctx, undo.Attempt{Number: undo.MaxAttempts}, step); err != nil {
			return run, err
		}
	}
}

// reverse reverts a run with compensation, and returns its effects.
func (t drill) reverse(ctx context.Context, run journal.Run) ([]journal.Effect, error) {
	req := wire.Request{Operation: wire.Revert, TargetEntryID: fmt.Sprint("run:", run.Number), Compensate: true}
	if _, _, err := t.core.Ask(ctx, t.core, t.name, req); err != nil {
		return nil, err
	}
	return undo.Read(ctx, t.core, t.name, func(tx *journal.Snapshot) (effects []journal.Effect, err error) {
		for _, e := range tx.EffectsIn(span.Of(1, tx.P.Head), 0, func(e *record.Effect) bool { return e.Exchange.Outcome != record.Refused }) {
			effects = append(effects, undo.ShowEffect(tx, e))
		}
		if len(effects) == 0 {
			err = fault.New(fault.InvalidState, "the call had no effect, so no reverse was tried: %s", printable.Line(run.Error+run.Response, 500))
		}
		return effects, err
	})
}
