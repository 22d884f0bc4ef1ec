// Retrieval keeps a search index outside the journal true across an undo, a redo and
// a revert.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/host/embedded"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server, err := embedded.Start(ctx, embedded.Options{NoUI: true})
	if err != nil {
		return err
	}
	defer server.Close()
	c, err := client.DialContext(ctx, client.Options{
		HostPort: server.Address(), Logger: temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		return err
	}
	defer c.Close()

	turns := newIndex()
	h, err := host.Open(ctx, host.Options{Client: c, OnRewind: turns.follow})
	if err != nil {
		return err
	}
	defer h.Close()
	if _, err := h.Deploy(ctx, "notes.agent", host.StartOptions{}); err != nil {
		return err
	}

	for _, note := range []string{"The launch is in May", "Lunch is at noon", "The launch is off"} {
		run, err := h.Ask(ctx, "notes", note)
		if err != nil {
			return err
		}
		turns.add(run)
	}
	fmt.Printf("at first: %q\n", turns.search("launch"))

	for _, op := range []host.Operation{host.Undo(1), host.Redo(), host.Revert("run:1")} {
		result, err := h.Apply(ctx, "notes", op)
		if err != nil {
			return err
		}
		fmt.Printf("after %s: %q\n", result.Plan.Operation, turns.search("launch"))
	}
	return nil
}
