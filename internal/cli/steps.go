package cli

import (
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/review"
)

// choiceHints words the choices of a plan with the flags that make them. A conflict's are in its refusal.
var choiceHints = map[review.Choice]string{
	review.Compensate:     "To reverse those effects too, add --compensate.",
	review.WithDependents: "To take out the runs that read it too, add --with-dependents.",
	review.Cascade:        "To take back those messages too, add --cascade.",
}

func (a *app) printChoices(page render.Page, r review.Review) {
	for _, choice := range r.Choices {
		if hint := choiceHints[choice]; hint != "" {
			page.Linef("%s", hint)
		}
	}
}

// printSteps words what is left to do as commands.
func (a *app) printSteps(r review.Review) {
	for _, step := range r.Steps {
		if step.Action == review.Repeat {
			a.out.Linef("%s: run the same command again.", step.Text)
		} else {
			a.out.Linef("%s: %s", step.Text, a.commandFor(step))
		}
	}
}

func (a *app) commandFor(step review.Step) string {
	if step.ID == "" {
		return a.suggest(render.CommandFormat(step), step.Process)
	}
	return a.suggest(render.CommandFormat(step), step.Process, render.ID(step.ID))
}
