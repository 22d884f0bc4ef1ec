package tools

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// use is a tool with its arguments, and the manifest's rules for it. A call that is made
// at once and one that is held have it in common.
type use struct {
	env        *Env
	name       string
	deployment *manifest.Deployment
	binding    manifest.Binding
	// id is the tool_call's, and at the time that it was asked for.
	id    uuid.UUID
	run   int64
	at    time.Time
	args  json.RawMessage
	facts template.Scope
	claim *record.Claim
	// approved is set if a person has agreed to the call.
	approved *record.Approval
	// before is the result of the tool that runs first.
	before json.RawMessage
	// after is what that tool gave once the call had had its effect, if it was run again.
	after *record.Reading
}

func (u *use) session(binding manifest.Binding) *session {
	return &session{env: u.env, name: u.name, Binding: binding, manifest: &u.deployment.Manifest, approved: u.approved, facts: u.facts, id: u.id, now: u.at}
}

func (u *use) asCall() reverse.Call {
	return reverse.Call{Deployment: u.deployment, Tool: u.binding, Scope: reverse.Scope(u.args, u.facts), Before: u.before}
}

// fillCompensation gives an effect the manifest's reverse, unless there is none or a result
// lacks what it needs.
func (u *use) fillCompensation(e *record.Effect, result json.RawMessage) {
	filled, err := u.asCall().Fill(result)
	if err != nil {
		u.env.Log.Warn("an effect has no compensation", "process", u.name, "tool", u.binding.Tool.Name, "error", err)
	}
	e.Compensation = filled
	e.Made = u.asCall().Made(filled)
}

// noteResponse gives a declared request or a server's call its reverse as soon as it is done,
// so that this is known even if the call never ends.
func (u *use) noteResponse(e *record.Effect, x *record.Exchange) {
	switch {
	case x.Outcome != record.Done || x.Response == nil:
	case x.Response.Rows != nil:
		e.Rows = x.Response.Rows
		e.Compensation = &record.Compensation{Tool: e.Rows.Database + "_restore", Args: record.Quote(e.Rows.Counts())}
	case u.binding.Rules.Request != nil:
		u.fillCompensation(e, x.Response.JSON())
	case u.binding.Server != nil, u.binding.Function != nil:
		result, _ := u.session(u.binding).asJSON(x.Response.Body)
		u.fillCompensation(e, result)
	}
}

// declareCompensation gives an effect the manifest's reverse of its call.
func (u *use) declareCompensation(tx *journal.Tx, e *record.Effect, result json.RawMessage) {
	u.fillCompensation(e, result)
	if e.Compensation != nil {
		process.UpdateEffect(tx, e, record.EffectUpdate{Step: "compensation_declared", Description: e.Compensation.Tool})
	}
}
