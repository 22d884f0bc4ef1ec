package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"go.temporal.io/sdk/workflow"
)

// headline says in a line how an operation ended that was not refused.
func headline(outcome wire.Outcome) string {
	if outcome.Review != nil {
		return outcome.Review.Line
	}
	return printable.Code(outcome.Summary, summaryLength)
}

// dryRun starts the summary of a preview.
const dryRun = "Dry run: "

// describe returns the operation's page in the web UI: its plan, or how it ended.
func (r *rewind) describe() string {
	out := r.outcome
	switch {
	case out.Refused != nil:
		return "**Refused,** and nothing was changed: " + quote(out.Refused.Code+": "+out.Refused.Text())
	case out.Review == nil:
		return headline(out)
	case r.request.Preview != nil:
		return paragraphs(out.Review.Page, r.howToApply())
	}
	return out.Review.Page
}

// howToApply returns the previewed request with its plan_id, ready to be sent.
func (r *rewind) howToApply() string {
	var req wire.Request
	// The body was checked before it was planned.
	_ = json.Unmarshal([]byte(r.Body), &req)
	req.DryRun = false
	req.Diff = false
	req.Ticket = ""
	req.PlanID = r.outcome.PlanID
	req.Actor = cmp.Or(req.Actor, "me")
	body, _ := json.Marshal(req)
	return fmt.Sprintf("**To apply exactly this,** send the agent the signal `%s` with %s", r.Operation, quote("{"+wire.ForThread(r.Name)+string(body[1:])))
}

func quote(text string) string { return printable.Code(text, len(text)) }

// runStillStands only shows the result of the Rewind that has continued as it.
func runStillStands(ctx workflow.Context, outcome wire.Outcome) (wire.Outcome, error) {
	workflow.SetCurrentDetails(ctx, paragraphs(outcome.Review.Page, "The operation's steps are in this workflow's previous run."))
	return outcome, nil
}
