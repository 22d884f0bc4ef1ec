package console

import (
	"context"
	"sync/atomic"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxReverts is how many reverts across threads keep their page.
const maxReverts = 100

func (v *visit) showPlanAcross(c choices, status int, about *notice) error {
	plan, err := v.host.Plan(v.ctx, v.name, c.operation())
	if err != nil {
		return err
	}
	body := planPage{Choices: c, Plan: plan}
	for _, thread := range plan.Cascade {
		body.Parts = append(body.Parts, planPart{thread.Name, thread.Plan})
	}
	body.sortEffects()
	body.Unlisted = plan.Totals.Effects - len(body.Lasting) - len(body.Reversible) - len(body.Others)
	return v.showProcess(page{Template: "across", Title: "Review the revert", Status: status, Notice: about, Body: body})
}

// revert is one across threads that this console has asked for. It can take longer than a
// browser waits, so it has a page of its own.
type revert struct {
	agent, requestID string
	Choices          choices
	// Planned counts the threads of the plan that was read.
	Planned int64
	ended   atomic.Pointer[ending]
}

type ending struct {
	result journal.Result
	err    error
}

func (v *visit) applyAcross(c choices, op host.Operation) error {
	planned, err := v.number("planned")
	if err != nil {
		return err
	}
	if op.RequestID == "" {
		return fault.New(fault.MissingField, "nonce is missing").WithHint("Review the plan, and apply it from its page.")
	}
	r := &revert{agent: v.name, requestID: op.RequestID, Choices: c, Planned: planned}
	ctx, cancel := server.UntilClosed(context.WithoutCancel(v.ctx), v.config.Closing)
	go func() {
		defer cancel()
		ctx, stop := context.WithTimeout(ctx, sessionLife)
		defer stop()
		result, err := v.host.Apply(ctx, r.agent, op)
		if err == nil {
			v.record()
		}
		r.ended.Store(&ending{result, err})
	}()
	return v.redirect(link(v.name, "reverts/"+v.reverts.issue(r)))
}

type progressPage struct {
	*revert
	// ID is the operation's, and Changed counts the threads that it has changed so far.
	ID      string
	Changed int64
	// Result is nil until it has ended, and Error is set if it is no longer being waited for.
	Result *journal.Result
	Error  *fault.Error
	// Uncompensated holds the effects whose compensation was tried, and did not work.
	Uncompensated []journal.Effect
}

func (v *visit) progress() (err error) {
	r, ok := v.reverts.find(v.r.PathValue("code"))
	if !ok || r.agent != v.name {
		return fault.New(fault.NotFound, "this host no longer follows that revert").
			WithHint("One that had begun goes on. Its workflow in Temporal shows how far it is, and it is on the timeline of each thread that it has changed.")
	}
	body, ended := progressPage{revert: r}, r.ended.Load()
	if body.ID, body.Changed, err = v.host.ThreadsChanged(v.ctx, v.name, r.requestID); err != nil {
		return err
	}
	switch {
	case ended == nil:
	case fault.Is(ended.err, fault.PlanStale):
		return v.showUnapplied(r.Choices, ended.err)
	case ended.err != nil:
		body.Error = v.explain(ended.err)
	default:
		body.setResult(ended.result)
	}
	return v.showProcess(page{Template: "progress", Title: "Revert across threads", Body: body})
}

func (p *progressPage) setResult(result journal.Result) {
	p.Result = &result
	for _, e := range result.Compensations {
		if e.Status != record.Compensated {
			p.Uncompensated = append(p.Uncompensated, e)
		}
	}
}
