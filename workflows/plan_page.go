package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// headline says in a line how an operation ended that was not refused.
func headline(outcome wire.Outcome, preview bool) string {
	switch {
	case preview:
		return "previewed " + printable.Code(strings.TrimPrefix(outcome.Summary, dryRun), summaryLength)
	case outcome.Plan != nil:
		return "applied " + printable.Code(outcome.Summary, summaryLength)
	case outcome.CompensationError != "":
		return fmt.Sprintf("compensated %d, then failed %s", outcome.Compensated, printable.Code(outcome.CompensationError, summaryLength))
	}
	return cmp.Or(outcome.Summary, fmt.Sprintf("compensated %d", outcome.Compensated))
}

// dryRun starts the summary of a preview.
const dryRun = "Dry run: "

// describe returns the operation's page in the web UI: its plan, and how it ended.
func (r *rewind) describe() string {
	out, plan := r.outcome, r.outcome.Plan
	if out.Refused != nil {
		return "**Refused,** and nothing was changed: " + quote(out.Refused.Code+": "+out.Refused.Text())
	}
	after := bullets("After the commit", wire.List[string]{Items: out.Warnings, Total: len(out.Warnings)}, quote)
	if plan == nil {
		return paragraphs(headline(out, false), after)
	}
	head, verb, next := "**Applied:** ", "became", ""
	if r.request.Preview != nil {
		head, verb, next = "**Preview,** and nothing was changed: ", "would be", r.howToApply()
	}
	effect := func(e wire.Effect) string { return e.Line(verb) }
	counts := fmt.Sprintf("Mode: `%s`. Messages removed: %d, restored: %d. `plan_id`: `%s`.", plan.Mode, out.Removed, plan.Restored, out.PlanID)
	if out.Compensated > 0 {
		counts += fmt.Sprintf(" Compensated afterwards: %d of the effects below, newest first.", out.Compensated)
	}
	return paragraphs(
		head+quote(strings.TrimPrefix(out.Summary, dryRun)), counts, bullets("Warnings", plan.Warnings, quote), keyTable(plan.State),
		bullets("Files", plan.Files, quote), bullets("Effects", plan.Effects, effect), bullets("Dependents", plan.Dependents, quote),
		bullets("Messages to other agents", plan.Told, quote), bullets("Other agents that change", plan.Cascade, quote), after, next,
	)
}

// howToApply returns the previewed request with its plan_id, ready to be sent.
func (r *rewind) howToApply() string {
	var req wire.Request
	// The body was checked before it was planned.
	_ = json.Unmarshal([]byte(r.Body), &req)
	req.DryRun, req.Diff, req.Ticket, req.PlanID, req.Actor = false, false, "", r.outcome.PlanID, cmp.Or(req.Actor, "me")
	body, _ := json.Marshal(req)
	return fmt.Sprintf("**To apply exactly this,** send the agent the signal `%s` with %s", r.Operation, quote(string(body)))
}

func quote(text string) string { return printable.Code(text, len(text)) }

func title[T any](name string, list wire.List[T]) string {
	if len(list.Items) < list.Total {
		return fmt.Sprintf("**%s** (%d of %d)\n", name, len(list.Items), list.Total)
	}
	return fmt.Sprintf("**%s** (%d)\n", name, list.Total)
}

func bullets[T any](name string, list wire.List[T], show func(T) string) string {
	if list.Total == 0 {
		return ""
	}
	text := title(name, list)
	for _, item := range list.Items {
		text += "\n- " + show(item)
	}
	return text
}

func keyTable(keys wire.List[wire.KeyChange]) string {
	if keys.Total == 0 {
		return ""
	}
	table := title("Keys", keys) + "\n| Key | Before | After |\n|---|---|---|"
	for _, change := range keys.Items {
		table += fmt.Sprintf("\n| %s | %s | %s |", quote(change.Key), cmp.Or(quote(change.Before), "absent"), cmp.Or(quote(change.After), "absent"))
	}
	return table
}
