package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
	"github.com/unstitch-dev/unstitch/journal"
)

// ending is what is known of how a command ended.
type ending struct {
	shell.Exit
	stdout, stderr string
	// stopped is why the host killed it, if it did.
	stopped error
	// unstarted is why it never ran, and unknown why its changes could not be journaled.
	unstarted, unknown error
	// lost says that its worker never recorded the end.
	lost bool
}

// awaitCommand runs a command until it ends, its time runs out, its run is interrupted or the
// worker stops.
func (c *Call) awaitCommand(ctx context.Context, command shell.Command) ending {
	limit := command.Spec.Timeout
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran past its limit of %s", limit))
	defer cancel()
	running, stop := context.WithCancelCause(limited)
	defer stop(nil)
	go func() {
		err := c.env.Store.Await(running, c.name, func(tx *journal.Tx) (bool, error) {
			return tx.P.Command() == nil || tx.P.Command().Interrupted, nil
		})
		if err == nil || fault.Is(err, fault.ProcessNotFound) {
			stop(errors.New("the run was interrupted"))
		}
	}()
	stdout, stderr := printable.Ends{Redact: c.env.Secrets.RedactBytes}, printable.Ends{Redact: c.env.Secrets.RedactBytes}
	command.Stdout, command.Stderr = &stdout, &stderr
	exit, err := command.Run(running)
	ended := ending{Exit: exit, stdout: stdout.Excerpt(), stderr: stderr.Excerpt(), stopped: context.Cause(running)}
	if ctx.Err() != nil {
		ended.stopped = errors.New("the host was stopping")
	}
	if err != nil && ended.stopped != nil {
		ended.unstarted = ended.stopped
	} else if err != nil {
		ended.unstarted, ended.stderr = shell.Explain(command.Spec, err, ended.stderr), ""
	}
	return ended
}

func (e ending) failed() bool { return e.lost || e.unstarted != nil || e.Killed || e.Status != 0 }

// outcome is that of the command as an effect. One that failed may have acted all the same.
func (e ending) outcome() string {
	switch {
	case e.lost:
		return record.InDoubt
	case e.unstarted != nil:
		return record.Refused
	}
	return record.Done
}

func (e ending) verdict() string {
	switch {
	case e.lost:
		return "The host stopped before the command's end was recorded, so its output and exit status are lost. It was not run again. " +
			"What it changed in the workspace stays, so look before you repeat it."
	case e.unstarted != nil:
		return "The command was not run: " + fault.Explain(e.unstarted)
	case e.Exceeded != "":
		return fmt.Sprintf("The command was killed, because %s. What it wrote stays.", e.Exceeded)
	case e.Killed && e.stopped != nil:
		return fmt.Sprintf("The command was killed, because %v.", e.stopped)
	case e.Killed:
		return "The command was killed."
	}
	return fmt.Sprintf("exit status %d", e.Status)
}

// text is the call's result.
func (e ending) text() string {
	parts := []string{e.verdict()}
	if e.unknown != nil {
		parts = append(parts, "Its changes to files could not be saved, and cannot be undone: "+fault.Explain(e.unknown))
	}
	if e.stdout != "" {
		parts = append(parts, "stdout:", e.stdout)
	}
	if e.stderr != "" {
		parts = append(parts, "stderr:", e.stderr)
	}
	return strings.Join(parts, "\n")
}
