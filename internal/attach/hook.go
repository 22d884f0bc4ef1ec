package attach

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
)

const (
	// A hook gives up on a journal that does not open after openPatience, and on all its work after
	// hookPatience. The program waits for hookTimeout, so the hook gets to note its own failure.
	openPatience = 4 * time.Second
	hookPatience = 25 * time.Second
	hookTimeout  = 30 * time.Second
	// leavingTimeout is the longest that Codex waits when it is stopped.
	leavingTimeout = 3 * time.Second
)

// Hook journals one event of the program's, and writes what the program should be told. An
// event that cannot be journaled is noted as missed. Data is empty unless the user has named
// a data directory. The caller must end soon after, since work that is stuck is left behind.
func (p Program) Hook(ctx context.Context, data string, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	e, err := abandon(ctx, func() (event, error) { return readEvent(in) })
	place, lost := p.placeOf(e, data)
	if lost != nil {
		return errors.Join(err, lost)
	}
	var notice string
	if err == nil {
		notice, err = p.journal(ctx, place, e)
	}
	if _, late := errors.AsType[lateError](err); err != nil && !late {
		return errors.Join(err, place.noteMissed(p.Name, e, err))
	}
	if notice == "" {
		return err
	}
	type added struct {
		Event string `json:"hookEventName"`
		Text  string `json:"additionalContext"`
	}
	return errors.Join(err, json.NewEncoder(out).Encode(map[string]added{"hookSpecificOutput": {e.Name, notice}}))
}

// placeOf finds an event's project. The session may have changed its directory since it began.
func (p Program) placeOf(e event, data string) (*Place, error) {
	var other *Place
	for _, dir := range []string{os.Getenv(p.projectVariable), e.Dir, "."} {
		if dir == "" {
			continue
		}
		place, err := Find(dir, data)
		if err != nil || place != nil && place.holds(dir) {
			return place, err
		}
		other = place
	}
	switch {
	case other != nil && e.Dir == "":
		return other, nil
	case other != nil:
		return nil, other.errOtherProject()
	case data != "" && e.Dir != "":
		return PlaceFor(e.Dir, data)
	}
	return nil, fault.New(fault.NotFound, "this is not an attached project").WithHint("In its directory, run: unstitch attach %s", p.Name)
}

// lateError is a failure after the event was journaled.
type lateError struct{ error }

func (p Program) journal(ctx context.Context, place *Place, e event) (notice string, err error) {
	report, ok := p.report(e, place.Root)
	if !ok {
		return "", nil
	}
	opening, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	project, err := abandon(opening, func() (*Project, error) { return place.Open(ctx) })
	if err != nil {
		return "", err
	}
	notice, err = abandon(ctx, func() (string, error) { return project.observe(ctx, report) })
	if err != nil && ctx.Err() != nil {
		return "", err
	}
	_, late := abandon(ctx, func() (struct{}, error) {
		return struct{}{}, errors.Join(project.tidy(ctx, report.Moment), project.Close())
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
