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
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

// details returns what the web UI shows as a workflow's current details.
func (w *world) details(workflowID string) string {
	var metadata sdk.WorkflowMetadata
	check.OK(w.t, check.Must(w.temporal.QueryWorkflow(w.ctx, workflowID, "", "__temporal_workflow_metadata"))(w.t).Get(&metadata))
	return metadata.GetCurrentDetails()
}

// page waits until an agent's page holds all the parts, and returns it.
func (a process) page(parts ...string) (page string) {
	a.t.Helper()
	defer func() {
		if a.t.Failed() {
			a.t.Log(page)
		}
	}()
	check.Eventually(a.t, fmt.Sprint(parts), func() bool {
		page = a.details(a.workflowID())
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(page, part) })
	})
	return page
}

// lines returns the summaries that the timeline draws for side effects.
func (w *world) lines(workflowID string) (lines []string) {
	for _, e := range w.history(workflowID).Events {
		if e.GetMarkerRecordedEventAttributes().GetMarkerName() == "SideEffect" {
			var text string
			check.OK(w.t, json.Unmarshal(e.GetUserMetadata().GetSummary().GetData(), &text))
			lines = append(lines, text)
		}
	}
	return lines
}

// operation signals one, and returns its workflow's id once that has ended.
func (a process) operation(name, body string) (workflowID string) {
	before := len(a.lines(a.workflowID()))
	a.signal(name, body)
	check.Eventually(a.t, "its line", func() bool { return len(a.lines(a.workflowID())) > before })
	for _, e := range a.history(a.workflowID()).Events {
		workflowID = cmp.Or(e.GetStartChildWorkflowExecutionInitiatedEventAttributes().GetWorkflowId(), workflowID)
	}
	return workflowID
}

func TestThePageFollowsTheJournalBehindABacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	answers := make(chan struct{})
	w.outside.On("/charge", func(rw http.ResponseWriter, r *http.Request) {
		select {
		case <-answers:
		case <-r.Context().Done():
		}
		_, _ = fmt.Fprint(rw, `{"id":"ch","ok":true}`)
	})
	a := w.deploy("p", rig.Shop{}.Manifest())
	const events = 7
	for i := range events {
		a.send(fmt.Sprintf(`call charge {"order":"%d"}`, i))
	}
	for run := 1; run <= events; run++ {
		a.until("the run", func(s host.Status) bool { return s.OpenRun == int64(run) })
		page := a.page(fmt.Sprintf("Runs: %d. Rewinds: 0. Queued: %d. Run %d is in flight. As of 2", run, a.status().Queued, run))
		if run > 1 {
			check.Contains(t, page, fmt.Sprintf("| `run:%d` | completed |", run-1))
			check.Contains(t, page, fmt.Sprintf(`{"target_entry_id":"run:%d","mode":"both","dry_run":true,"actor":"me"}`, run-1))
		}
		answers <- struct{}{}
	}
	a.page("**Runs** (5 of 7)", "| `run:3` |", "| `run:7` | completed")
	described := w.describe(a.workflowID(), "")
	check.Contains(t, check.Must(described.GetStaticDetails())(t), "Cancel and Terminate do not stop an agent")
}

func TestARunIsOneActivityWithALineForEachCall(t *testing.T) {
	long(t)
	t.Parallel()
	a := newWorld(t).deploy("p", "")
	a.say("set k to 1")
	a.say(`calls [{"tool":"update_state","args":{"key":"a","value":1}},{"tool":"nope","args":{}}]`)
	check.Eventually(t, "the status", func() bool { return a.query().Runs == 2 && a.query().OpenRun == 0 })
	check.Equal(t, slices.Compact(a.activities()), []string{"Run"})
	check.Equal(t, a.lines(a.workflowID()), []string{
		"run 1: `update_state {\"key\":\"k\",\"value\":1}`",
		"run 2: `update_state {\"key\":\"a\",\"value\":1}`",
		"run 2: `nope {}` failed",
	})
}

func TestThePageKeepsWhatARunLeavesAloneAndOffersAnApproval(t *testing.T) {
	long(t)
	t.Parallel()
	a := newWorld(t).deploy("shop", carefulShop)
	a.call("mail", `{"text":"hi"}`)
	a.apply(host.Undo(1))
	a.say("set k to 1")
	a.apply(host.Undo(1), rig.Mode(host.ConversationOnly))
	a.say("hello")
	a.page("`run:3` | completed", "**Open effects** (1 of 1)", "`k = 1`", "| `run:2` | undone: conversation |")

	a.send(`call charge {"order":"A"}`)
	a.page(`{"order":"A"}`, fmt.Sprintf(`{"id":%q,"actor":"me"}`, a.approval()))
	a.signal("approve", `{"id":"00000000"}`)
	a.page("**Last refusal,** of the signal `approve`")
}

func TestAPreviewARefusalAndARewindLookDifferent(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.pricing("p")
	a.page("`run:2` | completed")
	type appearance struct {
		Type   string
		Failed bool
		// Word starts its line in the agent's timeline.
		Word string
	}
	look := func(id string) appearance {
		described := w.describe(id, "")
		lines := w.lines(a.workflowID())
		word, _, _ := strings.Cut(lines[len(lines)-1], " ")
		return appearance{Type: described.WorkflowType.Name, Failed: described.Status == enums.WORKFLOW_EXECUTION_STATUS_FAILED, Word: word}
	}

	refused := a.operation("rewind", `{"target_entry_id":"run:99","actor":"**x**\u202e"}`)
	check.Equal(t, look(refused), appearance{Type: "Rewind", Failed: true, Word: "refused"})
	check.Contains(t, w.details(refused), "**Refused,** and nothing was changed: `ENTRY_NOT_FOUND")
	a.page("**Last refusal,** of an operation by `**x**`", "ENTRY_NOT_FOUND")
	summary := check.Must(w.describe(refused, "").GetStaticSummary())(t)
	check.Equal(t, summary, "`**x**: rewind p run:99 (both)`")

	preview := a.operation("rewind", `{"target_entry_id":"run:2","dry_run":true}`)
	check.Equal(t, look(preview), appearance{Type: "Preview", Word: "previewed"})
	plan := w.details(preview)
	check.Contains(t, plan, "- state `discount_pct` `90 -> 10`")
	ready := regexp.MustCompile("with `(.*)`$").FindStringSubmatch(plan)[1]
	check.Contains(t, ready, a.plan(host.Rewind("run:2")).PlanID)

	applied := a.operation("rewind", ready)
	check.Equal(t, look(applied), appearance{Type: "Rewind", Word: "applied"})
	check.Equal(t, a.state(), `{"discount_pct":10}`)
	check.Contains(t, w.details(applied), "**Applied:** ")
	check.Contains(t, w.details(applied), "- state `discount_pct` `90 -> 10`")
}

// descendants returns the text of a workflow's history, and of those of its children.
func (w *world) descendants(workflowID string) string {
	history := w.history(workflowID)
	text := history.String()
	for _, e := range history.Events {
		if child := e.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			text += w.descendants(child.GetWorkflowExecution().GetWorkflowId())
		}
	}
	return text
}

func TestNoOperationPutsAThreadsKeyInAHistory(t *testing.T) {
	long(t)
	w := newWorld(t)
	a := w.deploy("shop", rig.Shop{}.Manifest())
	idle, busy := a.thread("zebulon"), a.thread("quokka")
	idle.call("charge", `{"order":"A"}`)
	idle.call("mail", `{"text":"hello"}`)
	mail := idle.effects()[1].ID
	busy.call("charge", `{"order":"B"}`)
	busy.hang()
	var histories string
	for _, step := range []func() error{
		func() error { _, err := idle.try(host.Redo()); return err },
		func() error { _, err := idle.try(host.Revert("run:9")); return err },
		func() error {
			_, err := idle.try(host.Revert("run:1"), func(op *host.Operation) { op.Paths = []string{"none"} })
			return err
		},
		func() error {
			_, err := w.Compensate(w.ctx, idle.name, host.Selection{IDs: []string{mail}}, host.Settlement{})
			return err
		},
		func() error { _, err := busy.try(host.Undo(1), rig.NoWait); return err },
	} {
		if step() == nil {
			t.Error("an operation was not refused")
		}
		// An idle thread's workflow ends, and the next operation starts another.
		histories += w.descendants(idle.workflowID())
	}
	across := host.Operation{Operation: "revert", Threads: host.AllThreads, Deployment: 1, Compensate: true}
	check.Equal(t, len(a.apply(across, rig.NoWait).Failed), 1)
	for _, p := range []process{a, idle, busy} {
		histories += w.descendants(p.workflowID())
	}
	check.Contains(t, histories, "has no operation to redo")
	check.Lacks(t, histories, "zebulon")
	check.Lacks(t, histories, "quokka")
}
