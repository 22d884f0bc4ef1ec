package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/agent/prompt"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxArgs is the size of the largest arguments that a call can have.
const maxArgs = 16 << 20

// turn is one answer that a run needs from its model.
type turn struct {
	*run
	deployment *manifest.Deployment
	// before is the run as it stood when the request was built.
	before record.OpenRun
	prompt prompt.Prompt
	// tokensToday is the agent's, if the manifest bounds them.
	tokensToday int64
	// direct is set when the run is a tool call with no model.
	direct *record.Direct
}

func (r *run) loadTurn(tx *journal.Snapshot, d *manifest.Deployment) (t *turn, err error) {
	t = &turn{run: r, deployment: d, before: *tx.P.Open}
	event, _ := tx.Event(record.Run{FirstSeq: t.before.FirstSeq})
	if event.TriggerType == record.TriggerTool {
		return t, json.Unmarshal(event.Payload, &t.direct)
	}
	if d.Manifest.Budget.MaxTokensPerDay > 0 {
		t.tokensToday = tx.AgentTokensSince(record.Day(time.Now()))
	}
	t.prompt, err = prompt.Build(tx, d)
	return t, err
}

// take asks the model, and journals what comes of it. It reports false if the run has
// ended, or has to wait beyond the deadline.
func (t *turn) take(ctx context.Context, deadline time.Time) (goOn bool, err error) {
	if t.direct != nil {
		return t.commit(ctx, t.playDirect)
	}
	if spent := turnsSpent(&t.before, t.deployment.Manifest.Budget); spent != nil {
		return false, t.fail(ctx, *spent)
	}
	if most := int64(t.deployment.Manifest.Budget.MaxTokensPerDay); most > 0 && t.tokensToday >= most {
		return t.commit(ctx, func(tx *journal.Tx) error { return process.OutOfTokens(tx, t.tokensToday, most) })
	}
	if outage := t.before.Outage; outage != nil {
		if outage.NextAttempt.After(deadline) {
			return false, nil
		}
		if err := undo.Sleep(ctx, time.Until(outage.NextAttempt)); err != nil {
			return false, err
		}
	}
	reply, err := t.ask(ctx)
	if err != nil {
		return t.failed(ctx, err)
	}
	if reply.Warning != "" {
		t.core.Log.Warn(reply.Warning, "process", t.name, "run", t.number)
	}
	return t.commit(ctx, func(tx *journal.Tx) error {
		if err := process.CountUsage(tx, reply.Usage); err != nil {
			return err
		}
		if t.prompt.Summary != nil {
			return t.playSummary(tx, reply)
		}
		if err := process.KeepCut(tx, t.prompt.Fit, t.prompt.Window); err != nil {
			return err
		}
		return t.playReply(tx, reply)
	})
}

// commit journals the turn, unless another attempt was first. It reports whether the run
// is still open.
func (t *turn) commit(ctx context.Context, play func(*journal.Tx) error) (open bool, err error) {
	err = t.run.commit(ctx, func(tx *journal.Tx) (err error) {
		if tx.P.Open.Turns == t.before.Turns {
			err = play(tx)
		}
		open = tx.IsOpen(t.number)
		return err
	})
	return open, err
}

func (t *turn) ask(ctx context.Context) (reply model.Reply, err error) {
	m, err := t.model(ctx, t.deployment)
	if err != nil {
		return model.Reply{}, err
	}
	req := t.prompt.Request
	// The instructions and the world come from the manifest, which passed no gate.
	t.core.Redact(&req.Instructions)
	t.core.Redact(&req.Situation)
	if t.Rig != nil {
		t.Rig.Prompted(t.name, req)
	}
	ctx, span := tracing.StartChat(ctx, t.name, t.deployment.Manifest.Model)
	defer func() {
		var failure string
		if err != nil {
			failure = t.core.Explain(err)
		}
		span.End(req, reply, failure, t.core.Secrets.Redact)
	}()
	if t.prompt.Summary != nil {
		return m.Complete(ctx, req)
	}
	attempt := rand.Text()[:12]
	stream := t.core.Secrets.Stream(func(text string) {
		t.core.Store.SendDelta(t.name, journal.Delta{Run: t.number, EventID: t.before.EventID, Attempt: attempt, Text: text})
	})
	req.OnDelta = stream.Write
	reply, err = m.Complete(ctx, req)
	if err == nil {
		stream.Close()
	}
	return reply, err
}

func (r *Runner) model(ctx context.Context, d *manifest.Deployment) (model.Model, error) {
	if d.Manifest.Model == "" {
		return nil, &model.Error{Message: d.Manifest.Name + " has no model, so it only serves its tools. Add `model` to its manifest."}
	}
	env := model.Env{Secrets: r.core.Secrets, Transport: r.Transport}
	if d.Script == "" {
		return model.New(d.Manifest.Model, d.Manifest.ModelOptions, env)
	}
	key := d.Script + d.Manifest.Model
	scripted, cached := r.scripts.Get(key)
	if cached {
		return scripted, nil
	}
	var err error
	if env.Script, err = r.core.Store.Blob(ctx, d.Script); err != nil {
		return nil, err
	}
	if scripted, err = model.New(d.Manifest.Model, d.Manifest.ModelOptions, env); err == nil {
		r.scripts.Add(key, scripted)
	}
	return scripted, err
}

// failed journals a request that got no answer. The run tries a smaller prompt, or waits
// for its provider, or else gives the request up.
func (t *turn) failed(ctx context.Context, why error) (goOn bool, err error) {
	provider, fromProvider := errors.AsType[*model.Error](why)
	if ctx.Err() != nil || !fromProvider && fault.Transient(why) {
		return false, why
	}
	if !fromProvider {
		provider = &model.Error{}
	}
	m := &t.deployment.Manifest
	return t.commit(ctx, func(tx *journal.Tx) error {
		if provider.TooLong && !t.prompt.Smallest {
			return process.Shrink(tx, t.prompt.Smaller(provider.ContextTokens, m.ModelOptions))
		}
		outage, waits := nextAttempt(tx.P.Open, m, provider, time.Now().UTC())
		if provider.Retryable && waits {
			return process.WaitForProvider(tx, outage)
		}
		return t.giveUp(tx, provider, fault.Explain(why))
	})
}

// giveUp fails the run, unless the request was for a summary that it can do without.
func (t *turn) giveUp(tx *journal.Tx, provider *model.Error, why string) error {
	failure := record.Failure{ErrorType: record.FailureModel, Error: why}
	switch summary := t.prompt.Summary; {
	case summary != nil && provider.Rejected:
		return process.AddSummary(tx, summary.Skipped())
	case summary != nil && !provider.Retryable:
		t.core.Log.Warn("the model wrote no summary, so this run does without its oldest turns", "process", t.name, "error", t.core.Secrets.Redact(why))
		return process.SkipSummary(tx)
	case provider.TooLong:
		failure.Refused = record.RefusedLength
		failure.Error = "the prompt is too long for the model even with no history: " + why
	case provider.Rejected:
		failure.Refused = record.RefusedContent
	}
	return process.FailRun(tx, failure)
}

func (t *turn) playSummary(tx *journal.Tx, reply model.Reply) error {
	if reply.Cut {
		// It would stand for turns of which it says nothing.
		return t.giveUp(tx, &model.Error{}, reply.Warning)
	}
	text := reply.Text
	if strings.TrimSpace(text) == "" {
		return t.giveUp(tx, &model.Error{}, "its answer had no text")
	}
	// The cut could leave half a secret.
	t.core.Redact(&text)
	return process.AddSummary(tx, t.prompt.Summary.Written(text))
}

func (t *turn) playReply(tx *journal.Tx, reply model.Reply) error {
	if len(reply.Calls) == 0 {
		if strings.TrimSpace(reply.Text) == "" {
			// Some models answer beside their last call, and then have nothing to add.
			reply.Text = prompt.LastText(tx.Snapshot)
		}
		return process.CompleteRun(tx, record.Reply{Response: reply.Text, Warning: reply.Warning, Opaque: reply.Opaque})
	}
	if spent := callsSpent(tx.P.Open, t.deployment.Manifest.Budget, len(reply.Calls)); spent != nil {
		return process.FailRun(tx, *spent)
	}
	calls := make([]record.ToolCall, len(reply.Calls))
	for i, asked := range reply.Calls {
		calls[i] = t.toolCall(asked)
	}
	calls[0].Text, calls[0].Opaque = reply.Text, reply.Opaque
	return process.AskForTools(tx, calls)
}

func (t *turn) toolCall(asked model.Call) record.ToolCall {
	call := record.ToolCall{Tool: asked.Tool, CallID: asked.ID, Args: json.RawMessage(asked.Args)}
	if strings.TrimSpace(asked.Args) == "" {
		call.Args = json.RawMessage(`{}`)
	}
	if len(call.Args) > maxArgs || strictjson.Check(call.Args) != nil {
		// The cut could leave half a secret, which the gate would not know.
		t.core.Redact(&asked.Args)
		call.Args, call.Malformed = record.Quote(printable.Clip(asked.Args, process.MaxValue)), true
	}
	return call
}

// playDirect takes the model's part: it asks for the tool, and replies with its result.
func (t *turn) playDirect(tx *journal.Tx) error {
	e, ended := tx.Find(tx.P.ResultID(t.number, 0))
	if !ended {
		return t.playReply(tx, model.Reply{Calls: []model.Call{{Tool: t.direct.Tool, Args: string(t.direct.Args)}}})
	}
	result := journal.Data[record.ToolResult](tx, e)
	if result.IsError {
		return process.FailRun(tx, record.Failure{ErrorType: record.FailureTool, Error: result.Content()})
	}
	return process.CompleteRun(tx, record.Reply{Response: result.Content()})
}
