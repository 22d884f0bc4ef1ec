// Package testtemporal gives tests a real Temporal server: one for each test
// binary, in memory, started on first use and ended with the process. Tests share
// its namespace, so each needs workflow ids and a task queue of its own.
package testtemporal

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/unstitch-dev/unstitch/host/embedded"
)

var shared = sync.OnceValues(func() (*embedded.Server, error) {
	return embedded.Start(context.Background(), embedded.Options{NoUI: true})
})

// Address returns the server's host and port. Its namespace is "default".
func Address(t testing.TB) string {
	t.Helper()
	server, err := shared()
	if err != nil {
		t.Fatalf("start Temporal: %v", err)
	}
	return server.Address()
}

// Client returns a new client that logs nothing, and closes it with the test.
func Client(t testing.TB) client.Client {
	t.Helper()
	c, err := client.DialContext(t.Context(), client.Options{
		HostPort: Address(t),
		Logger:   log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		t.Fatalf("connect to Temporal: %v", err)
	}
	t.Cleanup(c.Close)
	return c
}
