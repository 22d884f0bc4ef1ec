package host_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/sdk/v1"

	"github.com/unstitch-dev/unstitch/host"
)

// details returns what the web UI shows as a workflow's current details.
func (w *world) details(workflowID string) string {
	var metadata sdk.WorkflowMetadata
	w.ok(must(w.temporal.QueryWorkflow(w.ctx, workflowID, "", "__temporal_workflow_metadata"))(w).Get(&metadata))
	return metadata.GetCurrentDetails()
}

// page waits until an agent's page holds all the parts, and returns it.
func (a agent) page(parts ...string) (page string) {
	a.t.Helper()
	defer func() {
		if a.t.Failed() {
			a.t.Log(page)
		}
	}()
	a.eventually(fmt.Sprint(parts), func() bool {
		page = a.details(a.workflowID())
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(page, part) })
	})
	return page
}

// lines returns the summaries that the timeline draws for side effects.
func (w *world) lines(workflowID string) (lines []string) {
	for _, e := range w.history(workflowID, "").Events {
		if e.GetMarkerRecordedEventAttributes().GetMarkerName() == "SideEffect" {
			var text string
			w.ok(json.Unmarshal(e.GetUserMetadata().GetSummary().GetData(), &text))
			lines = append(lines, text)
		}
	}
	return lines
}

// operation signals one, and returns its workflow's id once that has ended.
func (a agent) operation(name, body string) (workflowID string) {
	before := len(a.lines(a.workflowID()))
	a.signal(name, body)
	a.eventually("its line", func() bool { return len(a.lines(a.workflowID())) > before })
	for _, e := range a.history(a.workflowID(), "").Events {
		workflowID = cmp.Or(e.GetStartChildWorkflowExecutionInitiatedEventAttributes().GetWorkflowId(), workflowID)
	}
	return workflowID
}

func TestThePageFollowsTheJournalBehindABacklog(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	answers := make(chan struct{})
	s.on("/charge", func(rw http.ResponseWriter, r *http.Request) {
		select {
		case <-answers:
		case <-r.Context().Done():
		}
		_, _ = fmt.Fprint(rw, `{"id":"ch","ok":true}`)
	})
	a := w.deploy("p", fmt.Sprintf(`plugins: [{wasm: "builtin:http", http: [{url: "%s/"}], tools: {charge: {request: {url: "%[1]s/charge", json: {order: "{{args.order}}"}}}}}]`, s.url))
	const events = 7
	for i := range events {
		a.send(fmt.Sprintf(`call charge {"order":"%d"}`, i))
	}
	for run := 1; run <= events; run++ {
		a.until("the run", func(s host.Status) bool { return s.OpenRun == int64(run) })
		page := a.page(fmt.Sprintf("Runs: %d. Rewinds: 0. Queued: %d. Run %d is in flight. As of 2", run, a.status().Queued, run))
		if run > 1 {
			w.contains(page, fmt.Sprintf("| `run:%d` | completed |", run-1))
			w.contains(page, fmt.Sprintf(`{"target_entry_id":"run:%d","mode":"both","dry_run":true,"actor":"me"}`, run-1))
		}
		answers <- struct{}{}
	}
	a.page("**Runs** (5 of 7)", "| `run:3` |", "| `run:7` | completed")
	described := must(w.temporal.DescribeWorkflow(w.ctx, a.workflowID(), ""))(w)
	w.contains(must(described.GetStaticDetails())(w), "Cancel and Terminate do not stop an agent")
}

func TestThePageGivesTotalsAndNamesPlanes(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	for i := range 12 {
		a.call("charge", `{"order":"o%d"}`, i)
	}
	a.apply(host.Rewind("run:1"))
	values := map[string]json.RawMessage{}
	for i := range 24 {
		values[fmt.Sprint("k", i)] = json.RawMessage("1")
	}
	must(w.SetState(w.ctx, a.name, values, ""))(w)
	a.say("hello")
	a.apply(host.Undo(1), mode(host.ConversationOnly))
	a.page("**Open effects** (10 of 12)", `charge {"order":"o11"}`, "Its reverse is `refund`", "the newest 20 of 24 keys", "| `run:13` | undone: conversation |")
	// A run that changes none of this leaves it on the page.
	a.say("hello")
	a.page("`run:14` | completed", "(10 of 12)", "20 of 24 keys", "| `run:13` | undone: conversation |")
}

func TestThePageShowsEveryKeyOfACallThatWaits(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: true")
	a.send(fmt.Sprintf(`call charge {"order":%q,"amount":99900}`, strings.Repeat("x", 1050)))
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	a.page(`(850 more bytes)","amount":99900}`, fmt.Sprintf(`{"id":%q,"actor":"me"}`, a.status().Approval.ID))
	a.signal("approve", `{"id":"00000000"}`)
	a.page("**Last refusal,** of the signal `approve`", "NOT_FOUND: no call of")
}

func TestAPreviewARefusalAndARewindLookDifferent(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	a.page("`run:2` | completed")
	look := func(id string) string {
		described := must(w.temporal.DescribeWorkflow(w.ctx, id, ""))(w)
		lines := w.lines(a.workflowID())
		word, _, _ := strings.Cut(lines[len(lines)-1], " ")
		return fmt.Sprint(described.WorkflowType.Name, " ", described.Status == enums.WORKFLOW_EXECUTION_STATUS_FAILED, " ", word)
	}

	refused := a.operation("rewind", `{"target_entry_id":"run:99","actor":"**x**\u202e"}`)
	w.equal(look(refused), "Rewind true refused")
	w.contains(w.details(refused), "**Refused,** and nothing was changed: `ENTRY_NOT_FOUND")
	a.page("**Last refusal,** of an operation by `**x**`", "ENTRY_NOT_FOUND")
	summary := must(must(w.temporal.DescribeWorkflow(w.ctx, refused, ""))(w).GetStaticSummary())(w)
	w.equal(summary, "`**x**: rewind p run:99 (both)`")

	preview := a.operation("rewind", `{"target_entry_id":"run:2","dry_run":true}`)
	w.equal(look(preview), "Preview false previewed")
	plan := w.details(preview)
	w.contains(plan, "| `discount_pct` | `90` | `10` |")
	ready := regexp.MustCompile("with `(.*)`$").FindStringSubmatch(plan)[1]
	w.contains(ready, a.plan(host.Rewind("run:2")).PlanID)

	applied := a.operation("rewind", ready)
	w.equal([]string{look(applied), a.state()}, []string{"Rewind false applied", `{"discount_pct":10}`})
	w.contains(w.details(applied), "**Applied:** ")
	w.contains(w.details(applied), "| `discount_pct` | `90` | `10` |")
}
