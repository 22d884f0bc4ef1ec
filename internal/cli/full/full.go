// Package full has the part of the command line that only unstitch-host links.
package full

import (
	"context"
	"os"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/term"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/mcpserve"
	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/chat"
	"github.com/unstitch-dev/unstitch/internal/cli/demo"
	"github.com/unstitch-dev/unstitch/internal/daemon"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
)

// Host is the [cli.Host] of unstitch-host.
type Host struct{}

// Start brings a host up.
func (Host) Start(ctx context.Context, config hostconfig.Config) (cli.Daemon, error) {
	d, err := daemon.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	return running{Daemon: d, Host: d.Host}, nil
}

// running is a daemon with the methods of its host.
type running struct {
	*daemon.Daemon
	*host.Host
}

func (r running) Info() hostfile.Info { return r.Daemon.Info }

func (r running) Wait(ctx context.Context) error { return r.Daemon.Wait(ctx) }

func (r running) Close() error { return r.Daemon.Close() }

// Validator returns a host with no Temporal, and a journal in memory.
func (Host) Validator(ctx context.Context, log hclog.Logger) (cli.Validator, error) {
	return host.Open(ctx, host.Options{Logger: log})
}

// Demo plays the demo.
func (Host) Demo(ctx context.Context, out cli.Output, linger bool) error {
	d, err := demo.Start(ctx, out.Prose, cli.QuietLogger(hclog.Error))
	if err != nil {
		return err
	}
	out.OnClose(d.Close)
	story, err := d.Play(ctx)
	if err != nil {
		return err
	}
	// The story has been told as it happened.
	if err := out.Print(story, func() {}); err != nil || !linger {
		return err
	}
	return d.Linger(ctx)
}

// Chat holds a conversation.
func (Host) Chat(ctx context.Context, client *api.Client, name string, plain bool) error {
	opts := chat.Options{Client: client, Name: name, In: os.Stdin, Out: os.Stdout, Typed: term.IsTerminal(int(os.Stdin.Fd()))}
	if plain {
		return chat.Plain(ctx, opts)
	}
	return chat.Screen(ctx, opts)
}

// ServeMCP offers a process's tools.
func (Host) ServeMCP(ctx context.Context, client *api.Client, name, version string) error {
	return mcpserve.Serve(ctx, mcpserve.Options{
		Client:  client,
		Name:    name,
		Version: version,
		In:      os.Stdin,
		Out:     os.Stdout,
		Logger:  cli.QuietLogger(hclog.Warn),
	})
}
