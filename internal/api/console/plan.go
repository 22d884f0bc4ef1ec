package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxTargets is how many targets and ticked dependents the plan's address may name.
const maxTargets = 500

// choices is what the operator has asked for, as the plan's form holds it.
type choices struct {
	// Op is "rewind" or "revert".
	Op      string
	Targets []string
	// Also holds the dependents that are ticked, as targets.
	Also                                  []string
	Mode, Conflicts, Note                 string
	Compensate, Cascade, Rerun, Interrupt bool
}

func (v *visit) choices() (choices, error) {
	form := v.r.Form
	c := choices{
		Op: form.Get("op"), Targets: form["target"], Also: form["also"],
		Mode: cmp.Or(form.Get("mode"), host.Both), Conflicts: form.Get("conflicts"), Note: v.text("note"),
		Compensate: v.ticked("compensate"), Cascade: v.ticked("cascade"), Rerun: v.ticked("rerun"), Interrupt: v.ticked("interrupt"),
	}
	const hint = "Open a plan from a run on the timeline."
	switch named := len(c.Targets) + len(c.Also); {
	case c.Op != "rewind" && c.Op != "revert":
		return c, fault.New(fault.InvalidField, "op must be rewind or revert, not %.40q", c.Op).WithHint(hint)
	case len(c.Targets) == 0:
		return c, fault.New(fault.MissingField, "the plan has no target").WithHint(hint)
	case c.Op == "rewind" && named > 1:
		return c, fault.New(fault.InvalidField, "a rewind has one target").WithHint("Revert takes several.")
	case named > maxTargets:
		return c, fault.New(fault.TooLarge, "the plan names over %d targets", maxTargets).WithHint("Name a range, such as run:7..12.")
	}
	return c, nil
}

func (c choices) operation() host.Operation {
	op := host.Revert(slices.Concat(c.Targets, c.Also)...)
	if c.Op == "rewind" {
		op = host.Rewind(c.Targets[0])
	}
	op.Mode, op.Conflicts, op.Note = c.Mode, c.Conflicts, c.Note
	op.Compensate, op.Cascade, op.Rerun, op.Interrupt = c.Compensate, c.Cascade, c.Rerun, c.Interrupt
	return op
}

// planPage is a plan, arranged for review.
type planPage struct {
	Choices choices
	host.Review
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
}

type planPart struct {
	Name string
	Plan host.Plan
}

type plannedEffect struct {
	Name string
	host.Effect
}

func (v *visit) plan() error {
	c, err := v.choices()
	if err != nil {
		return err
	}
	return v.showPlan(c, http.StatusOK, nil)
}

func (v *visit) showPlan(c choices, status int, about *notice) error {
	op := c.operation()
	op.Diff = true
	review, err := v.host.Review(v.ctx, v.name, op)
	if err != nil {
		return err
	}
	body := planPage{Choices: c, Review: review, Parts: []planPart{{v.name, review.Plan}}}
	if review.Refusal != nil {
		body.Refused = v.explain(review.Refusal)
	}
	for _, other := range review.Plan.Cascade {
		body.Parts = append(body.Parts, planPart{other.Name, other.Plan})
	}
	body.sortEffects()

	// A dependent that is ticked is a target, so only a plan without it says what it read.
	unticked := review
	if len(c.Also) > 0 {
		without := c
		without.Also = nil
		if unticked, err = v.host.Review(v.ctx, v.name, without.operation()); err != nil {
			return err
		}
	}
	body.Reach = reachOf(c, unticked, review)
	return v.showProcess(page{Template: "plan", Title: "Review the " + c.Op, Status: status, Notice: about, Body: body})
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
func reversible(e host.Effect) bool {
	return e.Compensation != nil && e.Outcome == record.Done && e.Status != record.Compensated && e.Status != record.Resolved
}

// Subject names the targets in words.
func (p planPage) Subject() string {
	targets := p.Choices.Targets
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
func (planPage) Modes() []mode {
	return []mode{
		{host.Both, "Everything"},
		{host.ConversationOnly, "Only the messages"},
		{host.CodeOnly, "All but the messages"},
		{host.FilesOnly, "Only the files"},
		{host.Summarize, "Nothing, but add a summary"},
	}
}

// Idle reports that the plan shows no change at all.
func (p planPage) Idle() bool {
	messages := p.Plan.MessagesRemoved + p.Plan.MessagesRestored
	return p.Choices.Mode != host.Summarize && messages == 0 && p.Plan.Totals == journal.Totals{} && len(p.Undone)+len(p.Restored) == 0
}

// Conflicts counts the files that cannot be merged.
func (p planPage) Conflicts() (n int) {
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
	result, err := v.host.Apply(v.ctx, v.name, op)
	if fault.Is(err, fault.PlanStale) {
		return v.showPlan(c, http.StatusConflict, &notice{
			Tone: "warn", Text: "The plan has changed since you read it, so nothing was applied.", Details: []string{"This is the plan as it is now."},
		})
	}
	if err != nil {
		return v.showPlan(c, api.StatusOf(v.explain(err).Code), v.refusal(err))
	}
	v.record()
	v.session.notice.Store(applied(result))
	return v.redirect(Path(v.name))
}

func applied(result host.Result) *notice {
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
