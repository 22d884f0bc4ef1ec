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

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/daemon"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// hostPatience is how long a command waits for a host that is starting or ending.
const hostPatience = 2 * time.Minute

// link is a command's way to the processes.
type link struct {
	*api.Client
	// info is nil when no host runs, and holds only the address of a remote one.
	info *hostfile.Info
	// absent reports that there is no journal, so an empty one stands in.
	absent bool
}

// running returns a link to the host, or nil if none runs.
func (a *app) running(ctx context.Context) (*link, error) {
	if a.url != "" {
		return &link{Client: api.NewClient(a.url, a.token), info: &hostfile.Info{APIURL: a.url}}, nil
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
	return &link{Client: api.NewClient(info.APIURL, cmp.Or(a.token, info.Token)), info: info}, nil
}

// connect returns a link to the host, or else straight to the journal. It makes no
// journal unless create is set.
func (a *app) connect(ctx context.Context, create bool) (*link, error) {
	if l, err := a.running(ctx); l != nil || err != nil {
		return l, err
	}
	where, err := dsn.Parse(a.journal, a.data)
	if err != nil {
		return nil, usageError{err}
	}
	l, opts := &link{}, host.Options{DataDir: a.data, Journal: a.journal, Logger: quietLogger(hclog.Warn)}
	switch {
	case create:
	case where.URL() != "":
		if missing(a.data) {
			opts.DataDir = ""
		}
	case where.File() == "" || missing(where.File()) && !where.Marked():
		l.absent, opts.DataDir, opts.Journal = true, "", "memory"
	}
	h, err := host.Open(ctx, opts)
	if err != nil {
		return nil, err
	}
	a.onClose(h.Close)
	l.Client = api.Local(api.NewHandler(h, api.Config{Open: true, Logger: opts.Logger}))
	return l, nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// quietLogger is for a command that does a host's work in passing.
func quietLogger(level hclog.Level) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: level, DisableTime: true})
}

// linked makes a command of a function that needs a link.
func (a *app) linked(run func(ctx context.Context, l *link, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		l, err := a.connect(cmd.Context(), false)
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

// online returns a link that can run workflows for a process. If no host runs, it
// starts one for this command, unless that one would go on to run agents unwatched.
func (a *app) online(ctx context.Context, l *link, name string) (*link, error) {
	if l.info != nil {
		return l, nil
	}
	if _, err := l.Status(ctx, name); err != nil {
		return nil, err
	}
	all, err := l.Processes(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		switch running := s.State == record.Running; {
		case s.OpenRun != 0:
			return nil, a.errNoHost(", and " + s.Name + " has a run in flight")
		case running && s.Queued > 0:
			return nil, a.errNoHost(", and " + s.Name + " has " + printable.Count(s.Queued, "event") + " waiting")
		case running && (s.Held > 0 || s.BusyThreads > 0):
			return nil, fault.New(fault.Unavailable, "no host is running, and one would go on with the held calls or threads of %s", s.Name).
				WithHint("To keep those waiting, first: %s", a.suggest("suspend %s", s.Name))
		}
	}
	config := a.passingConfig(daemon.Temporary, quietLogger(hclog.Error))
	if daemon.Shared(a.journal) && config.Temporal == "" {
		return nil, a.errNoHost(" here, and other hosts may share the journal")
	}
	d, other, err := a.startOrJoin(ctx, config)
	if d == nil {
		return other, err
	}
	return &link{Client: d.Client(), info: &d.Info}, nil
}

// passingConfig is for a host that lasts as long as this command, on free ports.
func (a *app) passingConfig(role daemon.Role, log hclog.Logger) daemon.Config {
	return daemon.Config{
		Role: role, DataDir: a.data, Journal: a.journal, Token: cmp.Or(a.token, os.Getenv("UNSTITCH_TOKEN")), Logger: log,
		Temporal: os.Getenv("TEMPORAL_ADDRESS"), Namespace: os.Getenv("TEMPORAL_NAMESPACE"), TaskQueue: os.Getenv("UNSTITCH_TASK_QUEUE"),
	}
}

// startOrJoin starts a host that ends with this command. If another took the data
// directory first, it returns a link to that one instead.
func (a *app) startOrJoin(ctx context.Context, config daemon.Config) (*daemon.Daemon, *link, error) {
	for {
		d, err := daemon.Start(ctx, config)
		if err == nil {
			a.onClose(d.Close)
		}
		if !errors.Is(err, hostfile.ErrTaken) {
			return d, nil, err
		}
		if l, err := a.running(ctx); l != nil || err != nil {
			return nil, l, err
		}
	}
}

// startProcess returns a client for a process, and its name. The argument is a name, or a
// manifest to deploy. If no host runs, one runs inside this command until it ends,
// where other commands can find it. Standard output is left alone.
func (a *app) startProcess(ctx context.Context, nameOrFile string) (*api.Client, string, error) {
	subjects, err := a.check(ctx, []string{nameOrFile}, quietLogger(hclog.Info))
	if err != nil {
		return nil, "", err
	}
	l, err := a.running(ctx)
	var d *daemon.Daemon
	if l == nil && err == nil {
		d, l, err = a.startOrJoin(ctx, a.passingConfig(daemon.Full, nil))
	}
	if err != nil {
		return nil, "", err
	}
	opts := service.StartOptions{Actor: defaultActor}
	if d == nil {
		deployed, err := deploy(ctx, l.Client, subjects, opts)
		if err != nil {
			return nil, "", err
		}
		a.notes.Warnings(deployed[0].Warnings)
		return l.Client, deployed[0].Name, nil
	}
	deployed, err := deploy(ctx, d.Host, subjects, opts)
	if err != nil {
		return nil, "", err
	}
	a.notes.Warnings(deployed[0].Warnings)
	served := make(chan error, 1)
	waiting, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.onClose(func() error {
		stop()
		return <-served
	})
	err = d.Serve()
	go func() { served <- errors.Join(d.Wait(waiting), d.Close()) }()
	return api.NewClient(d.Info.APIURL, d.Info.Token), deployed[0].Name, err
}

const logName = "host.log"

func (a *app) logFile() string { return filepath.Join(a.data, logName) }
