// Package daemon owns a host as a running program: its claim on a data directory, its
// Temporal, its HTTP API, and the order in which they come up and go down.
package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/console"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	loopback = "127.0.0.1"
	// drainTime is how long the requests in flight get when the host ends.
	drainTime  = 2 * time.Second
	retryEvery = 500 * time.Millisecond
)

// Daemon is a running host.
type Daemon struct {
	Host     *host.Host
	Temporal client.Client
	Info     hostfile.Info

	config   hostconfig.Config
	metrics  *server.Metrics
	claim    *hostfile.Claim
	listener net.Listener
	console  *console.Console
	// ended is cancelled when the daemon should close, with the failure if it had one.
	ended context.Context
	end   context.CancelCauseFunc
	// closers run in reverse order.
	closers []func() error
	close   func() error
}

// Start brings a host up, and carries on with what was deployed. Nobody else can
// reach it before [Daemon.Serve]. If the directory has a host, the error is
// [hostfile.ErrTaken].
func Start(ctx context.Context, config hostconfig.Config) (*Daemon, error) {
	// Go ends a program that writes to a standard stream whose reader has gone, as a detached host's has.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	d := &Daemon{config: config, metrics: server.NewMetrics()}
	d.Info = hostfile.Info{PID: os.Getpid(), Token: cmp.Or(config.Token, rand.Text()), Namespace: cmp.Or(config.Namespace, "default")}
	d.ended, d.end = context.WithCancelCause(context.Background())
	d.close = sync.OnceValue(func() (err error) {
		for _, closer := range slices.Backward(d.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	if err := d.start(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Daemon) start(ctx context.Context) (err error) {
	c := &d.config
	if _, err := dsn.Parse(c.Journal, c.DataDir); err != nil {
		return err
	}
	if c.Role == hostconfig.Full || c.Role == hostconfig.Temporary {
		if c.DataDir, err = datadir.Make(c.DataDir); err != nil {
			return err
		}
		if d.claim, err = hostfile.Take(ctx, c.DataDir); err != nil {
			return err
		}
		d.closers = append(d.closers, d.claim.Release)
	}
	if c.APIPort >= 0 {
		if err := d.listen(); err != nil {
			return err
		}
	}
	if err := d.startTracing(ctx); err != nil {
		return err
	}
	if c.Role != hostconfig.Console {
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	// The embedded server has set a handler of its own.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(d.warnOfTelemetry))
	return d.patiently(ctx, func() (err error) {
		d.Host, err = host.Open(ctx, host.Options{
			Client: d.Temporal, TaskQueue: c.TaskQueue, DataDir: c.DataDir, Journal: c.Journal,
			WorkerSlots: c.WorkerSlots, ToolMemory: c.ToolMemory, AllowCommands: c.AllowCommands,
			WorkerOnly: c.Role != hostconfig.Full, Logger: c.Logger, Secrets: c.Secrets, OnEvent: d.observe,
		})
		if err == nil {
			d.closers = append(d.closers, d.Host.Close)
		}
		return err
	})
}

func (d *Daemon) listen() (err error) {
	address := net.JoinHostPort(cmp.Or(d.config.APIHost, loopback), strconv.Itoa(d.config.APIPort))
	if d.listener, err = net.Listen("tcp", address); err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return fault.New(fault.Unavailable, "cannot use %s for the API: %v", address, err).
			WithHint("Choose another port with --api-port, where 0 picks a free one.")
	}
	d.closers = append(d.closers, func() error {
		// The server has closed it already, if there was one.
		_ = d.listener.Close()
		return nil
	})
	bound := *d.listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = net.ParseIP(loopback)
	}
	d.Info.APIURL = "http://" + bound.String()
	d.config.ConsoleOrigin = cmp.Or(d.config.ConsoleOrigin, &url.URL{Scheme: "http", Host: bound.String()})
	d.Info.ConsoleURL = console.URL(d.config.ConsoleOrigin)
	return nil
}

// patiently repeats a step while something outside this process does not answer.
func (d *Daemon) patiently(ctx context.Context, step func() error) error {
	outside := d.config.Temporal != "" || hostconfig.Shared(d.config.Journal)
	deadline := time.Now().Add(d.config.Patience)
	for last := ""; ; {
		err := step()
		if !outside || !mayPass(err) || time.Now().After(deadline) {
			return err
		}
		if err.Error() != last {
			last = err.Error()
			d.config.Logger.Info("waiting", "up_to", time.Until(deadline).Round(time.Second).String(), "cause", last)
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// mayPass reports whether waiting can cure a failure. It cannot when PostgreSQL
// refuses the credentials, or has no such database.
func mayPass(err error) bool {
	return fault.Is(err, fault.Unavailable) && !strings.Contains(err.Error(), "SQLSTATE 28") && !strings.Contains(err.Error(), "SQLSTATE 3D")
}

func (d *Daemon) observe(e journal.Event) {
	d.metrics.Observe(e)
	if e.Thread != "" {
		// A thread can be erased and a log cannot, so this gets neither its key nor its text.
		e.Process, e.Message = record.ThreadName(e.Process, e.Thread), ""
	}
	fields := []any{"process", e.Process}
	if e.Run != 0 {
		fields = append(fields, "run", e.Run)
	}
	for _, field := range [][2]string{{"actor", e.Actor}, {"tool", e.Tool}, {"subject", e.Subject}, {"detail", e.Message}} {
		if field[1] != "" {
			fields = append(fields, field[0], hclog.Quote(field[1]))
		}
	}
	level := hclog.Info
	if e.Severity != "info" {
		level = hclog.Warn
	} else if slices.Contains([]string{"tool.called", "tool.failed", "tool.effect"}, e.Type) {
		level = hclog.Debug
	}
	d.config.Logger.Log(level, e.Type, fields...)
}

// Serve opens the API, and then tells the other commands where it is.
func (d *Daemon) Serve() error {
	if d.listener == nil {
		return nil
	}
	c := d.config
	closing := make(chan struct{})
	tokens := append([]api.Token{{Value: d.Info.Token}}, c.Tokens...)
	d.console = console.New(d.Host, console.Config{
		Tokens: tokens, Origin: c.ConsoleOrigin, TemporalUI: d.Info.UIURL, Namespace: d.Info.Namespace, Closing: closing, Logger: c.Logger,
	})
	listening := &http.Server{
		Handler: d.console.Beside(server.NewHandler(d.Host, server.Config{
			Tokens: tokens, ConsoleLink: d.console.Link,
			Shutdown: func() { d.end(nil) }, Closing: closing, Metrics: d.metrics, Logger: c.Logger,
		})),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          c.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	go func() {
		if err := listening.Serve(d.listener); !errors.Is(err, http.ErrServerClosed) {
			d.end(err)
		}
	}()
	d.closers = append(d.closers, func() error {
		close(closing)
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if listening.Shutdown(ctx) != nil {
			return listening.Close()
		}
		return nil
	})
	if c.Role != hostconfig.Full {
		return nil
	}
	d.closers = append(d.closers, d.claim.Withdraw)
	return d.claim.Publish(d.Info)
}

// ConsoleLink returns an address that signs one browser in with every right. It is for after
// [Daemon.Serve].
func (d *Daemon) ConsoleLink() string { return d.console.Link(api.Token{Value: d.Info.Token}) }

// Wait returns when ctx ends, when the API is asked to shut down, or when it fails.
func (d *Daemon) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-d.ended.Done():
	}
	if err := context.Cause(d.ended); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Close ends the host, and gives up the data directory last.
func (d *Daemon) Close() error { return d.close() }
