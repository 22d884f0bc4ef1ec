package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// operation is what the four rewinding commands share.
type operation struct {
	*app
	req       wire.Request
	wait      duration
	plan, yes bool
}

// newOperation gives a command the flags of an operation of the same name.
func (a *app) newOperation(cmd *cobra.Command) *operation {
	o := &operation{app: a, req: wire.Request{Operation: cmd.Name()}, wait: duration(rewind.DefaultWait)}
	req, flags := &o.req, cmd.Flags()
	modes := "both (the default), conversation_only, code_only, files_only or summarize"
	if req.Operation == wire.Undo {
		modes = "both (the default) or conversation_only"
	}
	flags.StringVar(&req.Mode, "mode", "", modes)
	// Redo has the flag only so that it can say why it takes no mode.
	flags.Lookup("mode").Hidden = req.Operation == wire.Redo
	if req.Operation == wire.Rewind || req.Operation == wire.Revert {
		flags.StringArrayVar(&req.Paths, "path", nil, "restore only this file or directory of the workspace; may be repeated")
	}
	flags.BoolVar(&o.plan, "plan", false, "show the plan, and change nothing")
	flags.BoolVar(&req.Diff, "diff", false, "show each file's diff in the plan")
	flags.BoolVarP(&o.yes, "yes", "y", false, "apply without asking")
	flags.StringVar(&req.PlanID, "plan-id", "", "apply only if the changes are still those of the plan with this `id`")
	flags.StringVar(&req.RequestID, "request-id", "", "an `id` that makes a repeat of the command apply once")
	actorFlag(cmd, &req.Actor)
	flags.StringVar(&req.Note, "note", "", "why, for the journal")
	flags.Var(&o.wait, "wait", "how long the run in flight may take, as a duration or in seconds")
	flags.BoolVar(&req.Interrupt, "interrupt", false, "end the run in flight instead")
	flags.BoolVar(&req.Compensate, "compensate", false, "also reverse the effects that can be, newest first")
	flags.StringVar(&req.Conflicts, "conflicts", "", "what to do with files and records that have changed since: refuse (the default), keep or overwrite")
	flags.BoolVar(&req.WithDependents, "with-dependents", false, "also take out the runs that read what the target wrote")
	flags.BoolVar(&req.Cascade, "cascade", false, "also take back the messages sent to other processes")
	flags.BoolVar(&req.Rerun, "rerun", false, "queue the undone events again")
	flags.StringSliceVar(&req.Except, "except", nil, "`runs` that --rerun leaves out, such as run:7")
	flags.BoolVar(&req.RepeatEffects, "repeat-effects", false, "let --rerun repeat effects that still stand")
	return o
}

// run shows the plan, asks, and applies.
func (o *operation) run(ctx context.Context, l *link, name string) error {
	o.req.WaitTimeout = new(time.Duration(o.wait).Seconds())
	o.req.Paths = o.pathsIn(name, o.req.Paths)
	if err := o.checkHooks(name); err != nil {
		return err
	}
	if err := rewind.Check(o.req); err != nil {
		return usageError{err}
	}
	if o.plan {
		plan, err := l.Plan(ctx, name, o.req)
		if err != nil {
			return err
		}
		return o.printPlan(name, plan)
	}
	if o.req.Rerun && l.remote == nil && !o.isAttached(name) {
		return o.errNoHost(", and --rerun needs one")
	}
	drive, err := o.driverFor(ctx, l, name)
	if err != nil {
		return err
	}
	if !o.yes {
		plan, err := l.Plan(ctx, name, o.req)
		if err != nil {
			return err
		}
		if err := o.ask(ctx, name, plan); err != nil {
			return err
		}
	}
	live, err := drive()
	if err != nil {
		return err
	}
	result, err := live.Apply(ctx, name, o.req)
	if err != nil {
		return err
	}
	if err := o.print(result, func() { o.printResult(ctx, name, result) }); err != nil {
		return err
	}
	if result.FailedTotal > 0 {
		return fault.New(fault.InvalidState, "%s could not be changed", printable.Count(result.FailedTotal, "thread")).
			WithHint("Any others are changed. Fix the causes above, and run the same command again for the rest.")
	}
	if len(result.Unrestored) > 0 {
		return fault.New(fault.FileConflict, "not every file is restored").WithHint("Those that wait are put in place by the next command, once the cause above is gone.")
	}
	return compensationFailure(result.Compensations)
}

func (o *operation) printPlan(name string, plan journal.Plan) error {
	return o.print(struct {
		Name string       `json:"name"`
		Plan journal.Plan `json:"plan"`
	}{name, plan}, func() {
		reviewed := review.OfPlan(name, plan, time.Now())
		o.out.Review(reviewed)
		o.printChoices(o.out, reviewed)
		if reviewed.Outcome == review.Refused {
			o.out.Verdict(reviewed)
			o.out.Indented().Linef("%s", reviewed.Hint)
			return
		}
		o.out.Linef("Nothing is changed. To apply exactly this, replace --plan with: --yes --plan-id %s", plan.PlanID)
	})
}

// ask shows a plan, and ties the request to it if the user agrees.
func (o *operation) ask(ctx context.Context, name string, plan journal.Plan) error {
	reviewed := review.OfPlan(name, plan, time.Now())
	o.prose().Review(reviewed)
	if o.req.PlanID != "" && o.req.PlanID != plan.PlanID {
		return fault.New(fault.PlanStale, "the changes are no longer those of the plan %.40s", o.req.PlanID).
			WithHint("Nothing is changed. To apply the plan above, leave out --plan-id.")
	}
	if plan.Refusal != nil {
		return plan.Refusal
	}
	o.printChoices(o.prose(), reviewed)
	o.req.PlanID = plan.PlanID
	if o.req.Compensate {
		return confirm(ctx, "Apply this, and compensate?")
	}
	return confirm(ctx, "Apply this?")
}

// printResult repeats a plan that was just shown only as far as something of it still stands.
func (o *operation) printResult(ctx context.Context, name string, r journal.Result) {
	reviewed := review.OfResult(name, r, time.Now())
	if o.yes || o.req.Compensate || reviewed.Outcome != review.Complete {
		o.out.Review(reviewed)
	} else {
		o.out.Warnings(reviewed.Warnings)
	}
	o.out.Verdict(reviewed)
	if !o.isAttached(r.Name) {
		o.out.Linef("%s is %s.", render.Whole(r.Name), r.State)
	}
	o.printCut(ctx, r)
	o.printSteps(reviewed)
}
