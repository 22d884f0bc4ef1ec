package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// planPage is a plan's review, with what it takes to choose otherwise.
type planPage struct {
	Choices choices
	Plan    journal.Plan
	Review  review.Review
	Reach   reach
	// Pickable holds the files to which the plan can be narrowed.
	Pickable []pickable
	// TargetThreads counts the threads that were changed by the operation which is taken back.
	TargetThreads int64
}

type pickable struct {
	Path   string
	Ticked bool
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
	process, err := v.host.Status(v.ctx, v.name)
	if err != nil {
		return err
	}
	op := c.operation()
	op.Diff = !c.AllThreads
	if err := server.CheckReach(v.ctx, v.host, v.session.token, v.name, op); err != nil {
		return err
	}
	plan, err := v.host.Plan(v.ctx, v.name, op)
	if err != nil {
		return err
	}
	body := planPage{Choices: c, Plan: plan, Review: review.OfPlan(process.Name, plan, time.Now())}
	if !c.AllThreads {
		if err := v.addAlternatives(&body); err != nil {
			return err
		}
	}
	v.show(page{Template: "plan", Title: "Review the " + c.Op, Status: status, Notice: about, Process: &process, Body: body})
	return nil
}

// addAlternatives adds the runs and files that can be ticked. Only a plan with none ticked names them all.
func (v *visit) addAlternatives(p *planPage) (err error) {
	c := p.Choices
	unticked := p.Plan
	if len(c.Also)+len(c.Paths) > 0 {
		without := c
		without.Also = nil
		without.Paths = nil
		if unticked, err = v.host.Plan(v.ctx, v.name, without.operation()); err != nil {
			return err
		}
	}
	paths := slices.Clone(c.Paths)
	for _, file := range unticked.Files {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		p.Pickable = append(p.Pickable, pickable{Path: path, Ticked: slices.Contains(c.Paths, path)})
	}
	if v.name == service.Project {
		return nil
	}
	p.Reach = reachOf(c, unticked, p.Plan)
	if c.Op == "revert" && p.Plan.TargetEntryType == record.TypeRewind.String() && len(p.Plan.Sessions) == 0 {
		_, p.TargetThreads, err = v.host.ThreadsChanged(v.ctx, record.AgentOf(v.name), p.Plan.TargetEntryID)
	}
	return err
}

// reversible reports whether the ledger has a call that would compensate an effect.
func reversible(e journal.Effect) bool {
	return e.Compensation != nil && e.Outcome == record.Done && e.Status != record.Compensated && e.Status != record.Resolved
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

// apply commits the plan that was shown, or shows the plan as it is now and says why not.
func (v *visit) apply() error {
	c, err := v.choices()
	if err != nil {
		return err
	}
	if err := cmp.Or(v.permit(c.Op), server.CheckReach(v.ctx, v.host, v.session.token, v.name, c.operation())); err != nil {
		return err
	}
	op := c.operation()
	op.Actor = v.actor()
	op.PlanID = v.r.Form.Get("plan_id")
	op.RequestID = v.r.Form.Get("nonce")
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
	return v.redirect(operationLink(v.name, result.RewindEntryID))
}

// showUnapplied shows a plan as it is now, and says why it was not applied.
func (v *visit) showUnapplied(c choices, err error) error {
	if fault.Is(err, fault.PlanStale) {
		return v.showPlan(c, http.StatusConflict, &notice{
			Tone: "warn", Text: "The plan has changed since you read it, so nothing was applied.",
			Details: []string{strings.TrimSpace(endedRun(err) + " This is the plan as it is now.")},
		})
	}
	return v.showPlan(c, server.StatusOf(v.explain(err).Code), v.refusal(err))
}

// endedRun returns the part of a refusal which says that the operation has ended a run, or "".
func endedRun(err error) string {
	if strings.HasPrefix(fault.As(err).Hint, undo.RunEnded) {
		return undo.RunEnded
	}
	return ""
}
