package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/engine/prompt"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/toolcall"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// modelAttempts is how often one request is made before its run fails.
	modelAttempts = 5
	maxArgs       = 16 << 20
)

// scripts caches the files of scripted models by hash.
var scripts sync.Map

// model takes one turn of a run, and first opens the run if the turn is its first.
func (a activities) model(ctx context.Context, in wire.StepInput) (step wire.Step, err error) {
	if in.Turn == 0 {
		if err := a.openRun(ctx, in); err != nil {
			return step, err
		}
	}
	var req model.Request
	var d *manifest.Deployment
	var direct, due bool
	if err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) (err error) {
		if step, due = a.turn(ctx, tx, in); !due {
			return nil
		}
		if d, err = tx.Deployment(tx.P.Open.Deployment); err != nil {
			return err
		}
		if direct = directCall(tx) != nil; !direct {
			req = prompt.Build(tx, d)
		}
		return nil
	}); core.Transient(err) || !due {
		return step, err
	}
	switch {
	case err != nil:
		return a.commitTurn(ctx, in, func(tx *journal.Tx) { tx.FailRun(record.FailureInternal, a.Explain(err)) })
	case direct:
		return a.commitTurn(ctx, in, a.playDirect)
	case in.Turn >= d.Manifest.Budget.MaxLLMTurnsPerRun && d.Manifest.Budget.MaxLLMTurnsPerRun > 0:
		return a.commitTurn(ctx, in, func(tx *journal.Tx) {
			tx.FailRun(record.FailureBudget, fmt.Sprintf("the model took %d turns without a reply (max_llm_turns_per_run)", in.Turn))
		})
	}
	return a.ask(ctx, in, d, req)
}

// openRun starts the run with the number that the workflow expects, if it can.
func (a activities) openRun(ctx context.Context, in wire.StepInput) error {
	var p *record.Process
	var d *manifest.Deployment
	due := func(tx *journal.Tx) bool {
		return tx.P.Owner == workflowRun(ctx) && tx.P.Ready() && tx.P.Runs+1 == in.Run
	}
	err := a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		if due(tx) {
			p, d = tx.P, tx.Deployed()
		}
		return nil
	})
	if err != nil || p == nil {
		return err
	}
	if p.Placing != nil {
		if err := a.FinishFiles(ctx, in.Name); err != nil {
			return err
		}
	}
	if err := a.Reload(ctx, in.Name, p.Deployment, d); err != nil {
		return err
	}
	return a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if due(tx) && tx.P.Placing == nil {
			a.begin(tx)
		}
		return nil
	})
}

func (a activities) begin(tx *journal.Tx) {
	p := tx.P
	d, err := tx.Deployment(p.Deployment)
	if err != nil {
		p.Broken = true
		tx.Settle("its deployment cannot be read, so deploy its manifest again: " + err.Error())
		return
	}
	if p.Digest.Stale {
		p.Digest = record.Digest{Notice: rewind.Notice(tx)}
	}
	if tx.OpenRun(); p.Open == nil {
		return
	}
	if today := record.Day(time.Now()); p.Day != today {
		p.Day, p.RunsToday = today, 0
	}
	if most := d.Manifest.Budget.MaxRunsPerDay; most > 0 && p.RunsToday >= most {
		tx.FailRun(record.FailureBudget, fmt.Sprintf("there have been %d runs today, which is the limit (max_runs_per_day)", most))
		return
	}
	p.RunsToday++
}

// progress returns the step that tells a workflow to stop driving a run, and
// whether the run may go on instead.
func (a activities) progress(ctx context.Context, tx *journal.Tx, run int64) (wire.Step, bool) {
	if tx.P.Owner != workflowRun(ctx) {
		return wire.Step{Ended: true, Stale: true}, false
	}
	if tx.IsOpen(run) {
		return wire.Step{}, true
	}
	// Under a steady load most details would be replaced before anyone saw them.
	status := a.status(tx, !tx.P.Ready() || run%20 == 0)
	step := wire.Step{Ended: true, Status: &status}
	if r, ok := tx.Run(run); ok {
		ended := tx.Describe(r)
		step.Preview = short(ended.Response+ended.Error, previewLength)
	}
	return step, false
}

// turn returns what the journal has of a turn, and whether it is still to be taken.
func (a activities) turn(ctx context.Context, tx *journal.Tx, in wire.StepInput) (wire.Step, bool) {
	step, open := a.progress(ctx, tx, in.Run)
	if !open || tx.P.Open.Turns <= in.Turn {
		return step, open
	}
	d, _ := tx.Deployment(tx.P.Open.Deployment)
	for index, e := range tx.Within(span.Of(tx.P.Open.FirstSeq, tx.P.Head), record.TypeToolCall) {
		if call := journal.Data[record.ToolCall](tx, e); call.Turn == in.Turn {
			binding, _ := d.Find(call.Tool)
			summary := fmt.Sprintf("run %d: %s", in.Run, code(call.Tool+" "+string(call.Args), summaryLength))
			step.Calls = append(step.Calls, wire.Call{Index: index, Summary: summary, Timeout: binding.Plugin.Limits.Timeout})
		}
	}
	return step, false
}

// commitTurn journals a turn with play, unless another attempt was first.
func (a activities) commitTurn(ctx context.Context, in wire.StepInput, play func(*journal.Tx)) (step wire.Step, err error) {
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if _, due := a.turn(ctx, tx, in); due {
			play(tx)
		}
		return nil
	})
	if err != nil {
		return step, err
	}
	// The details are worked out here, where they keep no writer waiting.
	err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		step, _ = a.turn(ctx, tx, in)
		return nil
	})
	return step, err
}

func (a activities) ask(ctx context.Context, in wire.StepInput, d *manifest.Deployment, req model.Request) (wire.Step, error) {
	a.Learn(d)
	asking, stop := a.whileOpen(ctx, in)
	reply, err := a.complete(asking, d, req)
	interrupted := asking.Err() != nil
	stop()
	if err == nil {
		if reply.Warning != "" {
			a.Log.Warn(reply.Warning, "process", in.Name, "run", in.Run)
		}
		return a.commitTurn(ctx, in, func(tx *journal.Tx) { a.playReply(tx, d, reply) })
	}
	failure, fromProvider := errors.AsType[*model.Error](err)
	if !interrupted && !fromProvider && core.Transient(err) {
		return wire.Step{}, err
	}
	again := false
	step, commitErr := a.commitTurn(ctx, in, func(tx *journal.Tx) {
		tx.P.Open.Retries++
		if again = fromProvider && failure.Retryable && tx.P.Open.Retries < modelAttempts; !again {
			tx.FailRun(record.FailureModel, a.Explain(err))
		}
	})
	if commitErr == nil && again {
		return step, retryAfter(a.Explain(err), failure.RetryAfter)
	}
	return step, commitErr
}

func (a activities) complete(ctx context.Context, d *manifest.Deployment, req model.Request) (model.Reply, error) {
	if d.Manifest.Model == "" {
		return model.Reply{}, &model.Error{Message: d.Manifest.Name + " has no model, so it only serves its tools. Add `model` to its manifest."}
	}
	env := model.Env{Secrets: a.Secrets, Transport: a.Transport}
	if cached, ok := scripts.Load(d.Script); ok {
		env.Script = cached.([]byte)
	} else if d.Script != "" {
		script, err := a.Store.Blob(ctx, d.Script)
		if err != nil {
			return model.Reply{}, err
		}
		scripts.Store(d.Script, script)
		env.Script = script
	}
	m, err := model.New(d.Manifest.Model, d.Manifest.ModelOptions, env)
	if err != nil {
		return model.Reply{}, err
	}
	// The instructions and the world come from the manifest, which nothing has redacted.
	req.Instructions, req.Situation = a.Secrets.Redact(req.Instructions), a.Secrets.Redact(req.Situation)
	if a.Rig != nil {
		a.Rig.Prompted(d.Manifest.Name, req)
	}
	return m.Complete(ctx, req)
}

func (a activities) playReply(tx *journal.Tx, d *manifest.Deployment, reply model.Reply) {
	open := tx.P.Open
	open.Usage.InputTokens += reply.Usage.InputTokens
	open.Usage.OutputTokens += reply.Usage.OutputTokens
	if len(reply.Calls) == 0 {
		tx.CompleteRun(a.Secrets.Redact(reply.Text), reply.Warning)
		return
	}
	if most := d.Manifest.Budget.MaxToolCallsPerRun; most > 0 && open.Calls+len(reply.Calls) > most {
		tx.FailRun(record.FailureBudget, fmt.Sprintf("the model asked for more than %d tool calls (max_tool_calls_per_run)", most))
		return
	}
	for i, asked := range reply.Calls {
		call := record.ToolCall{Tool: a.Secrets.Redact(asked.Tool), CallID: asked.ID, Turn: open.Turns, Args: json.RawMessage(asked.Args)}
		if strings.TrimSpace(asked.Args) == "" {
			call.Args = json.RawMessage(`{}`)
		}
		if len(call.Args) > maxArgs || strictjson.Check(call.Args) != nil {
			call.Args, call.Malformed = record.Quote(prompt.Clip(a.Secrets.Redact(asked.Args), core.MaxValue)), true
		}
		if call.Args = a.Secrets.RedactJSON(call.Args); i == 0 {
			call.Text = a.Secrets.Redact(reply.Text)
			if len(reply.Opaque) > 0 {
				call.Opaque = a.Secrets.RedactJSON(reply.Opaque)
			}
		}
		tx.AppendAs(toolcall.CallID(tx.P, open.Number, open.Calls), open.Number, call)
		open.Calls++
	}
	open.Turns, open.Retries = open.Turns+1, 0
}

// directCall returns the open run's event, if that is a tool call with no model.
func directCall(tx *journal.Tx) *record.Direct {
	var direct record.Direct
	event, _ := tx.Event(record.Run{FirstSeq: tx.P.Open.FirstSeq})
	if event.TriggerType != record.TriggerTool || json.Unmarshal(event.Payload, &direct) != nil {
		return nil
	}
	return &direct
}

// playDirect takes the model's part: it asks for the tool, and replies with its result.
func (a activities) playDirect(tx *journal.Tx) {
	e, done := tx.Find(toolcall.ResultID(tx.P, tx.P.Open.Number, 0))
	if direct := directCall(tx); !done && direct != nil {
		a.playReply(tx, tx.Deployed(), model.Reply{Calls: []model.Call{{Tool: direct.Tool, Args: string(direct.Args)}}})
	} else if result := journal.Data[record.ToolResult](tx, e); result.IsError {
		tx.FailRun(record.FailureTool, result.Content())
	} else {
		tx.CompleteRun(result.Content(), "")
	}
}

// whileOpen returns a context that ends when the run does. An interrupt is a commit,
// which reaches the step this way from any host.
func (a activities) whileOpen(ctx context.Context, in wire.StepInput) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	every(ctx, 200*time.Millisecond, func() {
		// A failed look is made up for by the next.
		_ = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
			if !tx.IsOpen(in.Run) {
				cancel()
			}
			return nil
		})
	})
	return ctx, cancel
}
