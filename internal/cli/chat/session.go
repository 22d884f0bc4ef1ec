// Package chat owns the conversation at a terminal: one session with its commands,
// and two interfaces to it, a full screen and plain lines. It reaches the host only
// through the API's client.
package chat

import (
	"context"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// actor is who the journal says has acted.
const actor = "chat"

// kind says how a line is shown.
type kind int

const (
	// own is what this session sent, and prompt is any other event.
	own kind = iota
	prompt
	// reply is the model's Markdown, and verbatim is text with no mark or colour.
	reply
	verbatim
	diff
	tool
	note
	warning
	failure
)

// line is one item of the transcript. Its text may hold newlines.
type line struct {
	kind kind
	text string
	// typed reports that a person wrote it.
	typed bool
}

// say is the only way that a line is made, so no control sequence reaches the terminal.
func say(k kind, format string, args ...any) line {
	return line{kind: k, text: printable.Text(fmt.Sprintf(format, args...))}
}

// outcome is what a command asks the interface to do.
type outcome struct {
	lines []line
	// draft goes in the composer, and is never sent unasked.
	draft string
	// takenBack reports that the draft is a prompt that was undone.
	takenBack bool
	// applied reports an operation, after which an earlier undone prompt is out of date.
	applied  bool
	question *question
	// turns opens the picker.
	turns []journal.Run
	quit  bool
}

func noted(format string, args ...any) outcome {
	return outcome{lines: []line{say(note, format, args...)}}
}

// action is a command that is ready to run.
type action func(context.Context) (outcome, error)

// update is an outcome, with what the journal has gained.
type update struct {
	outcome
	// history is not nil if the conversation was replaced. Of the lines, those from
	// since on come after it.
	history []line
	since   int
	status  service.Status
	// writing is what the model has written so far. It comes after the lines.
	writing string
	// waiting reports a run, under way or to come, that this session sent or answered.
	waiting bool
	// lost is why the journal could not be read.
	lost error
}

// session is a conversation with one process. It does one thing at a time.
type session struct {
	client  *api.Client
	name    string
	status  service.Status
	watcher *watcher
	// seen is the newest entry that was read, and spoken the newest of those that end the
	// model's text.
	seen, spoken int64
	// sent holds the events of this session's that have not ended, and applied the
	// rewinds of its own that it has yet to read.
	sent, applied map[string]bool
	// edits holds the file changes that were read and not yet shown.
	edits edits
	// saving reports that a long scan was under way at the last look.
	saving bool
	// asked is the newest approval that was shown.
	asked string
	// failedAttempt is the one whose text was on show when the provider failed.
	failedAttempt string
	// outage is when the last wait for the provider that was shown began.
	outage time.Time
	// answered is the last run whose approval this session decided.
	answered int64
	// away reports that the host did not answer the last time.
	away bool
}

// open starts a session, which lasts until ctx ends. Its first update holds the history.
func open(ctx context.Context, client *api.Client, name string) (*session, update, error) {
	s := &session{client: client, name: name, sent: map[string]bool{}, applied: map[string]bool{}}
	status, err := client.Status(ctx, name)
	if fault.Is(err, fault.ProcessNotFound) && record.IsThread(name) {
		status, err = client.Start(ctx, name, service.StartOptions{})
	}
	if err != nil {
		return nil, update{}, err
	}
	s.seen = status.LastSeq
	history, err := s.history(ctx, s.seen)
	if err != nil {
		return nil, update{}, err
	}
	s.watcher = newWatcher(s.seen)
	go s.watcher.run(ctx, client, name)
	u := s.do(ctx, nil)
	if u.history == nil {
		u.history = history
	}
	return s, u, u.lost
}

// do runs an action, unless it is nil, and then catches up with the journal.
func (s *session) do(ctx context.Context, act action) update {
	var out outcome
	if act != nil {
		var err error
		if out, err = act(ctx); err != nil {
			out.lines = append(out.lines, failed(err))
		}
	}
	u := update{outcome: out}
	u.lines = nil
	changed, writing := s.watcher.take()
	if changed || act != nil || s.away {
		u.lost = s.follow(ctx, &u)
	}
	if u.lost != nil {
		s.watcher.retryLater()
	}
	u.lines = append(u.lines, out.lines...)
	switch {
	case u.lost != nil && !s.away && ctx.Err() == nil:
		u.lines = append(u.lines, failed(u.lost))
	case u.lost == nil && s.away:
		u.lines = append(u.lines, say(note, "The host is back."))
	}
	s.away = u.lost != nil
	if a := s.status.Approval; a != nil && a.ID != s.asked {
		s.asked = a.ID
		u.lines = append(u.lines, askApproval(a)...)
	}
	if wait := s.status.Waiting; wait != nil && !wait.Since.Equal(s.outage) {
		s.outage, s.failedAttempt = wait.Since, writing.attempt
		u.lines = append(u.lines, say(warning, "%s\n/interrupt ends the wait.", render.Outage(s.name, wait.Cause, wait.GivesUp)))
	}
	if s.status.SavedFiles > 0 && !s.saving {
		u.lines = append(u.lines, say(note, "%s", render.Saving(s.status.SavedFiles)))
	}
	s.saving = s.status.SavedFiles > 0
	current := writing.after >= s.spoken && writing.attempt != s.failedAttempt
	if u.lost == nil && current && s.status.OpenRun != 0 {
		u.writing = printable.Growing(writing.text)
	}
	u.status = s.status
	u.waiting = len(s.sent) > 0 && !halted(s.status) || s.status.OpenRun != 0 && s.status.OpenRun == s.answered
	return u
}

func failed(err error) line {
	if f := fault.As(err); f != nil && f.Hint != "" {
		return say(failure, "%s\n%s", f.Message, f.Hint)
	}
	return say(failure, "%v", err)
}

// halted reports that no run will start until someone steps in. A rewind's hold
// ends by itself.
func halted(s service.Status) bool {
	held := s.State == record.Suspended && s.Reason != "rewind"
	return s.OpenRun == 0 && (held || s.State == record.Stopped || s.State == record.Failed)
}

func inFlight(s service.Status) bool { return s.OpenRun != 0 || s.Queued > 0 && !halted(s) }
