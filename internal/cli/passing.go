package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// This file starts the hosts that last as long as one command.

// A driver returns a link that can carry out a process's operations.
type driver func() (*link, error)

func already(l *link) driver { return func() (*link, error) { return l, nil } }

// driverFor decides who carries out a process's operations: the host that runs, this command for
// an attached agent, or else a host that starts when the driver is called. Call it before anything
// is printed or asked, since the small program hands the last case over.
func (a *app) driverFor(ctx context.Context, l *link, name string) (driver, error) {
	if l.local != nil {
		attached, err := l.local.IsAttached(ctx, name)
		if err != nil {
			return nil, err
		}
		if attached {
			return already(l), nil
		}
	}
	return a.hostFor(ctx, l, name)
}

// hostFor is driverFor, for what only a host can do.
func (a *app) hostFor(ctx context.Context, l *link, name string) (driver, error) {
	if l.remote != nil {
		return already(l), nil
	}
	if _, err := l.Status(ctx, name); err != nil {
		return nil, err
	}
	// An attached agent's journal is opened directly even where a host runs.
	other, err := a.running(ctx)
	switch {
	case err != nil:
		return nil, err
	case other != nil:
		return already(other), nil
	case a.host == nil:
		return nil, errHandOver
	}
	return func() (*link, error) { return a.online(ctx, l) }, nil
}

// online starts a host for this command, unless that one would go on to run agents unwatched.
func (a *app) online(ctx context.Context, l *link) (*link, error) {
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
	config := a.passingConfig(hostconfig.Temporary, QuietLogger(hclog.Error))
	if hostconfig.Shared(a.journal) && config.Temporal == "" {
		return nil, a.errNoHost(" here, and other hosts may share the journal")
	}
	d, other, err := a.startOrJoin(ctx, config)
	if d == nil {
		return other, err
	}
	return linkTo(d.Info()), d.Serve()
}

// passingConfig is for a host that lasts as long as this command, on free ports.
func (a *app) passingConfig(role hostconfig.Role, log hclog.Logger) hostconfig.Config {
	return hostconfig.Config{
		Role: role, DataDir: a.data, Journal: a.journal, Token: cmp.Or(a.token, os.Getenv("UNSTITCH_TOKEN")), Logger: log,
		Temporal: os.Getenv("TEMPORAL_ADDRESS"), Namespace: os.Getenv("TEMPORAL_NAMESPACE"), TaskQueue: os.Getenv("UNSTITCH_TASK_QUEUE"),
	}
}

// startOrJoin starts a host that ends with this command. If another took the data
// directory first, it returns a link to that one instead.
func (a *app) startOrJoin(ctx context.Context, config hostconfig.Config) (Daemon, *link, error) {
	for {
		d, err := a.host.Start(ctx, config)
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
	subjects, err := a.check(ctx, []string{nameOrFile}, QuietLogger(hclog.Info))
	if err != nil {
		return nil, "", err
	}
	l, err := a.running(ctx)
	var d Daemon
	if l == nil && err == nil {
		d, l, err = a.startOrJoin(ctx, a.passingConfig(hostconfig.Full, nil))
	}
	if err != nil {
		return nil, "", err
	}
	opts := service.StartOptions{Actor: defaultActor}
	if d == nil {
		deployed, err := deploy(ctx, l.remote, subjects, opts)
		if err != nil {
			return nil, "", err
		}
		a.notes.Warnings(deployed[0].Warnings)
		return l.remote, deployed[0].Name, nil
	}
	deployed, err := deploy(ctx, d, subjects, opts)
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
	return linkTo(d.Info()).remote, deployed[0].Name, err
}
