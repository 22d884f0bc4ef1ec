package page

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on the plan that an operation's workflow holds. Together they keep it to
// about 100 kB, far below Temporal's limit on a payload.
const (
	shownPerList = 50
	valueLength  = 200
)

// AddPlan adds a plan to what its workflow is told.
func AddPlan(to *wire.Applied, plan journal.Plan, secrets *secret.Store) {
	// Values of the manifest's world have passed no gate, and are about to be cut.
	value := func(raw json.RawMessage) string {
		return printable.Short(string(secrets.RedactJSON(raw)), valueLength)
	}
	to.Plan = &wire.Plan{
		Mode: plan.Mode, Restored: plan.MessagesRestored,
		State: listOf(plan.State, plan.Totals.State, func(c journal.StateChange) wire.KeyChange {
			return wire.KeyChange{Key: printable.Short(c.Key, valueLength), Before: value(c.Before), After: value(c.After)}
		}),
		Files: listOf(plan.Files, plan.Totals.Files, func(f journal.FileAction) string {
			return printable.Short(f.Action+" "+f.Path+" "+f.Reason, messageLength)
		}),
		Effects: listOf(plan.Effects, plan.Totals.Effects, effectInShort),
		Dependents: listOf(plan.Dependents, plan.Totals.Dependents, func(d journal.Dependent) string {
			return printable.Short(fmt.Sprintf("run:%d read %s", d.Run, strings.Join(d.Reads, ", ")), valueLength)
		}),
		Told: listOf(plan.Told, plan.Totals.Told, func(t journal.Told) string { return t.Action + " the message to " + t.Process }),
		Cascade: listOf(plan.Cascade, len(plan.Cascade), func(c journal.Cascaded) string {
			return printable.Short(c.Name+": "+c.Plan.Summary, messageLength)
		}),
		Warnings: listOf(plan.Warnings, len(plan.Warnings), func(w string) string { return printable.Short(w, messageLength) }),
	}
	to.Summary = plan.Summary
	to.Keys = plan.Totals.State
	to.Removed = plan.MessagesRemoved
	to.Files = plan.Totals.Files
	to.Marked = plan.Totals.Effects
	to.PlanID = plan.PlanID
}

func listOf[From, To any](items []From, total int, shorten func(From) To) wire.List[To] {
	list := wire.List[To]{Total: total}
	for _, item := range items[:min(len(items), shownPerList)] {
		list.Items = append(list.Items, shorten(item))
	}
	return list
}

func effectInShort(e journal.Effect) wire.Effect {
	short := wire.Effect{ID: e.ID[:8], Run: e.Run, Status: e.Status, Call: printable.Short(e.Tool+" "+record.Shorten(e.Args, cellLength), messageLength)}
	if e.Compensation != nil {
		short.Reverse = e.Compensation.Tool
	}
	return short
}

// Reversal returns the label of the activity that reverses an effect.
func Reversal(e *record.Effect) string {
	return fmt.Sprintf("reverse run %d: %s", e.Run, printable.Code(e.Compensation.Tool+" "+string(e.Compensation.Args), summaryLength))
}
