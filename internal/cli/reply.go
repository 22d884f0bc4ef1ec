package cli

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// awaitReply prints the reply to an event, and meanwhile says what it waits for.
func (a *app) awaitReply(ctx context.Context, l *link, name, eventID string) error {
	view := &replyView{app: a, name: name, eventID: eventID, live: a.out.Live(terminalSize)}
	follower := service.Follower{After: service.FromNow, OnStatus: view.showStatus}
	if a.showsLiveText() {
		follower.OnEntry, follower.OnDelta = view.showEntry, view.showDelta
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	// Wait reports a host that has gone.
	watcher.Go(func() { _ = l.Follow(watching, name, follower) })
	run, err := l.remote.Wait(ctx, name, eventID)
	stop()
	watcher.Wait()

	failed := run.Status == "failed"
	if err != nil || failed {
		view.live.Withdraw()
	}
	if err != nil {
		return err
	}
	err = a.print(run, func() {
		if !failed {
			view.live.End(strings.TrimSuffix(run.Response, "\n"))
		}
	})
	if err != nil || !failed {
		return err
	}
	return fault.New(fault.InvalidState, "run %d of %s failed: %s", run.Number, name, run.Error).
		WithHint("Queue its event again with: %s", a.suggest("retry %s run:%d", name, run.Number))
}

// showsLiveText is false for a pipe, which could not give back the text of a failed attempt.
func (a *app) showsLiveText() bool { return !a.json && isTerminal(os.Stdout) }

// terminalSize is zero where text cannot be erased.
func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	return width, height
}

// replyView shows the progress of one event's run.
type replyView struct {
	app           *app
	name, eventID string
	live          *render.LiveText
	// text is the attempt so far, and told names the last wait that was explained.
	text, told string
}

func (v *replyView) showDelta(d journal.Delta) error {
	if d.EventID == v.eventID {
		v.text = v.text[:min(d.Offset, len(v.text))] + d.Text
		v.live.Show(v.text)
	}
	return nil
}

// showEntry leaves on show what the model wrote before a tool call.
func (v *replyView) showEntry(e journal.Entry) error {
	if !v.live.Showing() || e.Type != record.TypeToolCall.String() {
		return nil
	}
	var call record.ToolCall
	if json.Unmarshal(e.Data, &call) != nil || call.Text == "" {
		v.live.Withdraw()
		return nil
	}
	v.live.End(strings.TrimSuffix(call.Text, "\n"))
	return nil
}

func (v *replyView) showStatus(s service.Status) error {
	a := v.app
	switch {
	case s.Approval != nil:
		v.tell(s.Approval.ID, func() { a.printApproval(a.notes, v.name, s.Approval) })
	case s.Waiting != nil:
		v.tell(s.Waiting.Since.String(), func() { a.notes.Linef("%s", render.Outage(v.name, s.Waiting.Cause, s.Waiting.GivesUp)) })
	case s.SavedFiles > 0:
		v.tell(render.Saving(s.SavedFiles), func() { a.notes.Linef("%s", render.Saving(s.SavedFiles)) })
	case s.Problem != "":
		v.tell(s.Problem, func() { a.notes.Linef("%s has a problem: %s", v.name, render.Whole(s.Problem)) })
	case s.State == record.Suspended && s.Reason != "rewind" && s.OpenRun == 0 && s.Queued > 0:
		v.tell(s.State, func() {
			a.notes.Linef("%s is suspended, so the message waits for: %s", v.name, a.suggest("resume %s", v.name))
		})
	}
	return nil
}

// tell explains a wait, unless it was the last to be explained.
func (v *replyView) tell(wait string, explain func()) {
	if wait == v.told {
		return
	}
	v.told = wait
	v.live.Withdraw()
	explain()
}
