package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

// hostPatience is how long a command waits for a host that is starting or ending.
const hostPatience = 2 * time.Minute

// running returns a link to the host, or nil if none runs.
func (a *app) running(ctx context.Context) (*link, error) {
	if a.url != "" {
		return linkTo(hostfile.Info{APIURL: a.url, Token: a.token}), nil
	}
	waiting, cancel := context.WithTimeout(ctx, hostPatience)
	defer cancel()
	info, err := hostfile.Find(waiting, a.data)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.Unavailable, "the host of %s is still starting or ending after %s", a.data, hostPatience).
			WithHint("Look at its log. A detached one writes to %s.", a.logFile())
	}
	if info == nil {
		return nil, err
	}
	info.Token = cmp.Or(a.token, info.Token)
	return linkTo(*info), nil
}

// connect returns a link to the host, or else straight to the journal. It makes no
// journal unless create is set.
func (a *app) connect(ctx context.Context, create bool) (*link, error) {
	if l, err := a.running(ctx); l != nil || err != nil {
		return l, err
	}
	return a.openJournal(ctx, create)
}

// connectFor is connect for a command about one process. An attached agent's journal is always
// opened directly, as its hooks do.
func (a *app) connectFor(ctx context.Context, name string, create bool) (*link, error) {
	if a.isAttached(name) {
		return a.openJournal(ctx, create)
	}
	return a.connect(ctx, create)
}

func (a *app) openJournal(ctx context.Context, create bool) (*link, error) {
	if a.inProject() {
		project, err := a.openProject(ctx, a.place)
		if err != nil {
			return nil, err
		}
		return localLink(project.Core()), nil
	}
	where, err := dsn.Parse(a.journal, a.data)
	if err != nil {
		return nil, usageError{err}
	}
	config := undo.Config{DataDir: a.data, Log: QuietLogger(hclog.Warn)}
	absent := false
	switch {
	case create:
	case where.URL() != "":
		if missing(a.data) {
			config.DataDir = ""
		}
	case where.File() == "" || missing(where.File()) && !where.Marked():
		absent = true
		config.DataDir = ""
		where, err = dsn.Parse("memory", "")
		if err != nil {
			return nil, err
		}
	}
	core, err := undo.Open(ctx, &where, config)
	if err != nil {
		return nil, err
	}
	a.onClose(core.Store.Close)
	a.onClose(core.Close)
	l := localLink(core)
	l.absent = absent
	return l, nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// QuietLogger is for a command that does a host's work in passing.
func QuietLogger(level hclog.Level) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: level, DisableTime: true})
}

// linked makes a command of a function that needs a link. Its first argument, if it has any, names
// a process.
func (a *app) linked(run func(ctx context.Context, l *link, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		name := ""
		if len(args) > 0 {
			name = args[0]
		}
		l, err := a.connectFor(cmd.Context(), name, false)
		if err != nil {
			return err
		}
		err = run(cmd.Context(), l, args)
		if f := fault.As(err); l.absent && fault.Is(err, fault.ProcessNotFound) {
			return f.WithHint("No host is running, and %s holds no journal. Check --data, or begin with: unstitch start FILE", a.data)
		}
		return err
	}
}

func (a *app) errNoHost(why string) error {
	return fault.New(fault.Unavailable, "no host is running%s", why).WithHint("Start one with: %s", a.suggest("start --detach"))
}

const logName = "host.log"

func (a *app) logFile() string { return filepath.Join(a.data, logName) }
