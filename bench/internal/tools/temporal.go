package tools

import (
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/unstitch-dev/unstitch/host/embedded"
)

// Temporal starts the embedded server, with its database in dir or else in memory, and returns a client of it.
func Temporal(ctx context.Context, dir string) (c client.Client, stop func() error, err error) {
	server, err := embedded.Start(ctx, embedded.Options{Dir: dir, NoUI: true})
	if err != nil {
		return nil, nil, err
	}
	c, err = client.DialContext(ctx, client.Options{HostPort: server.Address(), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return nil, nil, errors.Join(err, server.Close())
	}
	return c, func() error { c.Close(); return server.Close() }, nil
}
