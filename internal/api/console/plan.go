package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// planPage is a plan, arranged for review.
type planPage struct {
	Choices choices
	Plan    journal.Plan
	// Refused is why the plan cannot be applied as it is, or nil.
	Refused *fault.Error
	// Parts holds the changes of the process, and then those of each that a cascade reaches.
	Parts []planPart
	// Lasting holds the effects that stay in the world, and Reversible those that
	// compensation can undo. Others holds the rest, such as held calls that are cancelled.
	Lasting, Reversible, Others []plannedEffect
	// Unlisted counts the effects that the plan's lists were too short for.
	Unlisted int
	Reach    reach
	// TargetThreads counts the threads that were changed by the operation which is taken back.
	TargetThreads int64
}

type planPart struct {
	Name string
	Plan journal.Plan
}

type plannedEffect struct {
	Name string
	journal.Effect
}

func (v *visit) plan() error {
	c, err := v.choices()
	if err != nil {
		return err
	}
	err = v.showPlan(c, http.StatusOK, nil)
	if c.filtered() && fault.Is(err, fault.NothingToUndo) {
		return v.showProcess(page{Template: "none-picked", Title: "Nothing to revert", Body: c})
	}
	return err
}

func (v *visit) showPlan(c choices, status int, about *notice) error {
	if c.AllThreads {
		return v.showPlanAcross(c, status, about)
	}
	process, err := v.host.Status(v.ctx, v.name)
	if err != nil {
		return err
	}
	op := c.operation()
	op.Diff = true
	plan, err := v.host.Plan(v.ctx, v.name, op)
	if err != nil {
		return err
	}
	body := planPage{Choices: c, Plan: plan, Parts: []planPart{{process.Name, plan}}}
	if plan.Refusal != nil {
		body.Refused = v.explain(plan.Refusal)
	}
	for _, other := range plan.Cascade {
		body.Parts = append(body.Parts, planPart{other.Name, other.Plan})
	}
	body.sortEffects()

	// A dependent that is ticked is a target, so only a plan without it says what it read.
	unticked := plan
	if len(c.Also) > 0 {
		without := c
		without.Also = nil
		if unticked, err = v.host.Plan(v.ctx, v.name, without.operation()); err != nil {
			return err
		}
	}
	body.Reach = reachOf(c, unticked, plan)
	if c.Op == "revert" && plan.TargetEntryType == record.TypeRewind.String() {
		if _, body.TargetThreads, err = v.host.ThreadsChanged(v.ctx, record.AgentOf(v.name), plan.TargetEntryID); err != nil {
			return err
		}
	}
	v.show(page{Template: "plan", Title: "Review the " + c.Op, Status: status, Notice: about, Process: &process, Body: body})
	return nil
}

func (p *planPage) sortEffects() {
	for _, part := range p.Parts {
		p.Unlisted += part.Plan.Totals.Effects - len(part.Plan.Effects)
		for _, e := range part.Plan.Effects {
			list := &p.Others
			switch {
			case e.Status != record.NeedsCompensation && e.Status != record.CompensationFailed:
			case reversible(e):
				list = &p.Reversible
			default:
				list = &p.Lasting
			}
			*list = append(*list, plannedEffect{part.Name, e})
		}
	}
}

// reversible reports whether the ledger has a call that would compensate an effect.
func reversible(e journal.Effect) bool {
	return e.Compensation != nil && e.Outcome == record.Done && e.Status != record.Compensated && e.Status != record.Resolved
}

// Subject names the targets in words.
func (p planPage) Subject() string {
	targets := p.Choices.Targets
	if len(targets) == 0 {
		return p.Choices.Picked()
	}
	runs, isRun := strings.CutPrefix(targets[0], "run:")
	switch {
	case len(targets) > 1:
		return count(len(targets), "target")
	case isRun && strings.Contains(runs, ".."):
		return "runs " + strings.Replace(runs, "..", " to ", 1)
	case isRun:
		return "run " + runs
	}
	return "the entry " + shortID(p.Plan.TargetEntryID)
}

type mode struct{ Value, Label string }

// Modes lists those that can be chosen.
func (p planPage) Modes() []mode {
	modes := []mode{
		{rewind.Both, "Everything"},
		{rewind.ConversationOnly, "Only the messages"},
		{rewind.CodeOnly, "All but the messages"},
		{rewind.FilesOnly, "Only the files"},
	}
	if p.Choices.AllThreads {
		return modes
	}
	return append(modes, mode{rewind.Summarize, "Nothing, but add a summary"})
}

// Idle reports that the plan shows no change at all.
func (p planPage) Idle() bool {
	messages := p.Plan.MessagesRemoved + p.Plan.MessagesRestored
	return p.Choices.Mode != rewind.Summarize && messages == 0 && p.Plan.Totals == journal.Totals{} && len(p.Plan.Undone)+len(p.Plan.Restored) == 0
}

// Conflicts counts the files that cannot be merged.
func (p planPage) Conflicts() (n int) {
	if p.Choices.AllThreads {
		return p.Plan.Totals.Conflicts
	}
	for _, part := range p.Parts {
		n += part.Plan.Totals.Conflicts
	}
	return n
}

// Warnings leaves out the one that repeats the refusal.
func (p planPage) Warnings() (all []string) {
	for _, part := range p.Parts {
		all = append(all, part.Plan.Warnings...)
	}
	return slices.DeleteFunc(all, func(warning string) bool { return p.Refused != nil && strings.Contains(warning, p.Refused.Message) })
}

// apply commits the plan that was shown, or shows the plan as it is now and says why not.
func (v *visit) apply() error {
	c, err := v.choices()
	if err != nil {
		return err
	}
	if err := v.permit(c.Op); err != nil {
		return err
	}
	op := c.operation()
	op.Actor, op.PlanID, op.RequestID = v.actor(), v.r.Form.Get("plan_id"), v.r.Form.Get("nonce")
	if op.PlanID == "" {
		return fault.New(fault.MissingField, "plan_id is missing").WithHint("Review the plan, and apply it from its page.")
	}
	if c.AllThreads {
		return v.applyAcross(c, op)
	}
	result, err := v.host.Apply(v.ctx, v.name, op)
	if err != nil {
		return v.showUnapplied(c, err)
	}
	v.record()
	v.session.notice.Store(applied(result))
	return v.redirect(api.ConsolePath(v.name))
}

// showUnapplied shows a plan as it is now, and says why it was not applied.
func (v *visit) showUnapplied(c choices, err error) error {
	if fault.Is(err, fault.PlanStale) {
		return v.showPlan(c, http.StatusConflict, &notice{
			Tone: "warn", Text: "The plan has changed since you read it, so nothing was applied.", Details: []string{"This is the plan as it is now."},
		})
	}
	return v.showPlan(c, server.StatusOf(v.explain(err).Code), v.refusal(err))
}

func applied(result journal.Result) *notice {
	plan := result.Plan
	n := &notice{Tone: "good", Text: fmt.Sprintf("The %s is applied. It changed %s, %s and %s.", plan.Operation,
		count(plan.MessagesRemoved+plan.MessagesRestored, "message"), count(plan.Totals.State, "key"), count(plan.Totals.Files, "file"))}
	n.addEffects(plan.Effects)
	for _, other := range plan.Cascade {
		n.Details = append(n.Details, other.Name+": "+other.Plan.Summary)
	}
	n.Details = append(n.Details, plan.Warnings...)
	return n
}
