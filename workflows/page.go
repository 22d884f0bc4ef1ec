package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// The bounds, in bytes, on quoted text. Temporal keeps 200 bytes of a summary.
const (
	wordLength    = 40
	summaryLength = 150
	textLength    = 600
)

// page is the process's page in the web UI, put together from what the activities report.
type page struct {
	wire.Page
	at time.Time
	// refusal is the newest, whether the journal has it or only this workflow.
	refusal string
	// starting says that the first event of the queue has been handed to an activity.
	starting bool
}

func (p *page) update(next wire.Page, now time.Time) {
	if next.Refusal != "" && next.Refusal != p.Refusal {
		p.refusal = next.Refusal
	}
	if next.Partial {
		next.State, next.Effects = cmp.Or(next.State, p.State), cmp.Or(next.Effects, p.Effects)
		next.Refusal = cmp.Or(next.Refusal, p.Refusal)
		kept := slices.DeleteFunc(p.Runs, func(old wire.RunRow) bool { return len(next.Runs) > 0 && old.Number >= next.Runs[0].Number })
		next.Runs = slices.Concat(kept, next.Runs)
		next.Runs = next.Runs[max(0, len(next.Runs)-wire.ShownRuns):]
	}
	p.Page, p.at = next, now
}

func (p *process) showPage(ctx workflow.Context) {
	status, page := p.status, p.page
	if page.starting {
		status.Runs, status.OpenRun, status.Queued = status.Runs+1, status.Runs+1, status.Queued-1
		page.Queue = page.Queue[min(1, len(page.Queue)):]
	}
	workflow.SetCurrentDetails(ctx, paragraphs(
		page.head(status), page.Waiting, page.refusal, page.Threads, page.queue(status.Queued),
		orEmpty(page.State), page.runs(status.Runs), orEmpty(page.Effects), page.signals(p.Name), operations(status),
	))
}

func (p page) head(s wire.Status) string {
	text := fmt.Sprintf("**%s** is **%s**. Runs: %d. Rewinds: %d. Queued: %d.", s.Name, cmp.Or(p.HeldBack, s.State), s.Runs, s.Rewinds, s.Queued)
	if s.OpenRun != 0 {
		text += fmt.Sprintf(" Run %d is in flight.", s.OpenRun)
	}
	if p.Reason != "" {
		text += " Reason: " + p.Reason + "."
	}
	return text + " As of " + timestamp(p.at) + "."
}

// operations says where the plans and results are, since a timeline has only those of its own run.
func operations(s wire.Status) string {
	if s.Rewinds == 0 {
		return ""
	}
	return fmt.Sprintf("**Operations,** also those from before a reset: list the workflows with `RootWorkflowId=%q`", s.WorkflowID)
}

func (p page) queue(total int64) string {
	if len(p.Queue) == 0 {
		return ""
	}
	return fmt.Sprintf("**Next in the queue** (%d of %d): %s", len(p.Queue), total, strings.Join(p.Queue, ", "))
}

func (p page) runs(total int64) string {
	if len(p.Runs) == 0 {
		return ""
	}
	table := fmt.Sprintf("**Runs** (%d of %d)\n\n| Target | Status | Event | Reply |\n|---|---|---|---|", len(p.Runs), total)
	for _, run := range slices.Backward(p.Runs) {
		status := run.Status
		if len(run.Undone) > 0 {
			status = "undone: " + strings.Join(run.Undone, ", ")
		}
		table += fmt.Sprintf("\n| `run:%d` | %s | %s | %s |", run.Number, status, run.Event, run.Reply)
	}
	return table
}

// signals returns the bodies that an operator can copy, aimed at the newest live run that
// has ended.
func (p page) signals(name string) string {
	// A table would push the bodies out of the web UI's narrow column.
	var items string
	for _, run := range slices.Backward(p.Runs) {
		if len(run.Undone) == 0 && run.Status != "running" {
			target := wire.ForThread(name) + fmt.Sprintf(`"target_entry_id":"run:%d"`, run.Number)
			items = fmt.Sprintf("\n- To preview a rewind, send `rewind` with `{%s,\"mode\":\"both\",\"dry_run\":true,\"actor\":\"me\"}`", target) +
				fmt.Sprintf("\n- To go back to before a run, send `rewind` with `{%s,\"mode\":\"both\",\"actor\":\"me\"}`", target) +
				fmt.Sprintf("\n- To take out one run, send `revert` with `{%s,\"actor\":\"me\"}`", target)
			break
		}
	}
	if items == "" && orEmpty(p.Effects) == "" {
		return ""
	}
	return "**Signals** to the agent's workflow, under More Actions\n" + items +
		"\n- To reverse the marked effects, send `compensate` with `{" + wire.ForThread(name) + `"actor":"me"}` + "`"
}

func paragraphs(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(text string) bool { return text == "" }), "\n\n")
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// foundThread is where a thread is in Temporal, whether or not it exists.
type foundThread struct {
	WorkflowID string `json:"workflow_id"`
	ThreadID   string `json:"thread_id"`
}

func (p *process) findThread(key string) (foundThread, error) {
	if p.status.Thread {
		return foundThread{}, errors.New("ask the agent's workflow, since this one is a thread's")
	}
	id := wire.ThreadID(key)
	return foundThread{WorkflowID: p.status.WorkflowID + wire.ThreadMark + id, ThreadID: id}, nil
}
