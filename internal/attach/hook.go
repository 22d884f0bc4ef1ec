package attach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
)

const (
	// A hook gives up on a journal that does not open after openPatience, and on all its work after
	// hookPatience. The program waits for hookTimeout, so the hook gets to note its own failure.
	openPatience = 4 * time.Second
	// savingPatience is how long it copies files. The next hook goes on from there.
	savingPatience = 6 * time.Second
	hookPatience   = 25 * time.Second
	hookTimeout    = 30 * time.Second
	// leavingTimeout is the longest that Codex waits when it is stopped.
	leavingTimeout = 3 * time.Second
)

// UserHook journals one event of the program's, and writes what the program should be told. It
// is the hook in the user's settings, which runs wherever the program does. Outside the projects
// that are attached for the program it does nothing, and says nothing.
//
// An event that cannot be journaled is noted as missed. The caller must end soon after, since
// work that is stuck is left behind.
func (p Program) UserHook(ctx context.Context, in io.Reader, out io.Writer) error {
	return hook{Program: p, user: true}.run(ctx, in, out)
}

// Hook is [Program.UserHook] for a hook from anywhere else, such as a project's own settings.
// Data is empty unless it names a data directory.
func (p Program) Hook(ctx context.Context, data string, in io.Reader, out io.Writer) error {
	return hook{Program: p, data: data}.run(ctx, in, out)
}

// hook is one run of a program's hook.
type hook struct {
	Program
	user bool
	data string
}

func (h hook) run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	e, unreadable := abandon(ctx, func() (event, error) { return readEvent(in) })
	if h.foreign != nil && h.foreign(e) {
		return nil
	}
	places, err := h.route(e)
	var told reply
	for _, place := range places {
		failure := unreadable
		if failure == nil {
			failure = h.handle(ctx, place, e, &told)
		}
		if _, late := errors.AsType[lateError](failure); failure != nil && !late {
			failure = errors.Join(failure, place.noteMissed(h.Name, e, failure))
		}
		err = errors.Join(err, failure)
	}
	if len(told.notices) == 0 && told.decision == "" {
		return err
	}
	return errors.Join(err, json.NewEncoder(out).Encode(h.replyAs(e.Name, told)))
}

// handle has the guard look at an event, journals it, and adds to the reply.
func (h hook) handle(ctx context.Context, place *Place, e event, told *reply) error {
	report, ok := h.report(e, place.Root)
	if !ok {
		return nil
	}
	report.Call.Temporary = place.guard().Temporary(report.Call.Paths)
	g, gap := abandon(ctx, func() (*guarded, error) { return h.guardFor(place, e, report), nil })
	if g != nil {
		report.Call.Guard = g
	}
	notice, err := h.journal(ctx, place, e, report)
	if notice != "" {
		told.notices = append(told.notices, notice)
	}
	if g != nil {
		told.permission, gap = g.outcome()
	}
	if gap != nil {
		gap = errors.Join(gap, place.noteGuardFailure(h.Name, e, gap))
		err = cmp.Or[error](err, lateError{gap})
	}
	return err
}

// lateError is a failure after the event was journaled.
type lateError struct{ error }

func (p Program) journal(ctx context.Context, place *Place, e event, report turn.Report) (notice string, err error) {
	opening, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	project, err := abandon(opening, func() (*Project, error) { return place.Open(ctx) })
	if err != nil {
		return "", err
	}
	notice, err = abandon(ctx, func() (string, error) { return project.observe(ctx, report) })
	if err != nil {
		notice = ""
	}
	if err != nil && ctx.Err() != nil {
		return "", err
	}
	_, late := abandon(ctx, func() (struct{}, error) {
		var noted error
		if err == nil {
			noted = place.noteHeard(p.Name, e)
		}
		return struct{}{}, errors.Join(noted, project.tidy(ctx, report.Moment), project.Close())
	})
	if err == nil && late != nil {
		err = lateError{late}
	}
	return notice, err
}

// tidy does what follows a report.
func (p *Project) tidy(ctx context.Context, moment turn.Moment) error {
	err := p.journalMissed(ctx)
	if err == nil && moment != turn.CallBegan && moment != turn.CallEnded {
		err = p.trimIfDue(ctx)
	}
	return err
}

// abandon returns when work has, or else when ctx ends. Neither SQLite's wait for a lock nor a
// read can be cancelled. A panic becomes an error, since Go's status for one blocks the call.
func abandon[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var out outcome
		defer func() {
			if cause := recover(); cause != nil {
				out.err = fmt.Errorf("panic: %v", cause)
			}
			done <- out
		}()
		out.value, out.err = work()
	}()
	select {
	case out := <-done:
		return out.value, out.err
	case <-ctx.Done():
		var none T
		return none, fault.New(fault.Unavailable, "the hook was stopped, or took too long").WithHint("The journal may be locked, or the project too large to scan.")
	}
}
