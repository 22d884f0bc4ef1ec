package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// slowStart is when a user is told that the host is still on its way.
const slowStart = 10 * time.Second

// startInBackground runs start again as a process of its own. That one prints one JSON value,
// its result or its error, and from then on writes only to its log.
func (a *app) startInBackground(ctx context.Context, flags, args []string, opts service.StartOptions) (err error) {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := datadir.Make(a.data)
	if err != nil {
		return err
	}
	// The host rotates its log. This handle is for what Go prints if it crashes.
	log, err := os.OpenFile(a.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	a.onClose(log.Close)

	child := exec.Command(program, "start", "--json", "--data="+dir, "--log-file="+cmp.Or(os.Getenv("UNSTITCH_LOG_FILE"), filepath.Join(dir, logName)), "--actor="+opts.Actor, fmt.Sprintf("--fresh=%t", opts.Fresh))
	child.Args = append(append(append(child.Args, flags...), "--"), args...)
	// Secrets go by the environment, since other users can see a command line.
	child.Env = append(os.Environ(), "UNSTITCH_JOURNAL="+a.journal, "UNSTITCH_URL=")
	if a.token != "" {
		child.Env = append(child.Env, "UNSTITCH_TOKEN="+a.token)
	}
	child.Stderr, child.SysProcAttr = log, ownSession()
	pipe, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}

	var answer struct {
		started
		failure
	}
	answered := make(chan error, 1)
	go func() { answered <- json.NewDecoder(pipe).Decode(&answer) }()
	for slow := time.After(slowStart); ; {
		select {
		case <-slow:
			a.notes.Linef("The host is still starting. Its log is %s.", a.logFile())
		case <-ctx.Done():
			err := child.Process.Kill()
			// It was killed, so its status says nothing new.
			_ = child.Wait()
			return errors.Join(ctx.Err(), err)
		case err := <-answered:
			if err == nil && answer.Error == nil {
				return errors.Join(child.Process.Release(), a.printStarted(answer.started))
			}
			if ended := child.Wait(); answer.Error == nil {
				return fault.New(fault.Unavailable, "the host ended before it was ready (%v)", ended).WithHint("Its log is %s.", a.logFile())
			}
			return answer.Error
		}
	}
}
