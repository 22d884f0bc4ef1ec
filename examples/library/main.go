// Library is a service with a Temporal client and a workflow of its own, which hosts
// an agent and asks it from that workflow. It does not link the Temporal server.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/host"
)

// No other worker may poll the host's task queue, so the service has its own.
const agentQueue, serviceQueue = "helpdesk-agents", "helpdesk"

// RouteTicket is the service's workflow. It returns who should take a ticket.
func RouteTicket(ctx workflow.Context, ticket string) (string, error) {
	reply, err := host.AskFromWorkflow(ctx, agentQueue, "triage", ticket)
	switch {
	case err != nil:
		return "", err
	case reply.Response == "routine":
		return "backlog", nil
	default:
		// This includes a run that failed, whose cause is in reply.Error.
		return "on-call", nil
	}
}

func main() {
	address := flag.String("temporal", client.DefaultHostPort, "the Temporal server's address")
	data := flag.String("data", ".unstitch", "the directory of the journal")
	flag.Parse()
	if err := run(*address, *data); err != nil {
		log.Fatal(err)
	}
}

func run(address, data string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	c, err := client.DialContext(ctx, client.Options{
		HostPort: address, Logger: temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		return err
	}
	defer c.Close()

	h, err := host.Open(ctx, host.Options{Client: c, TaskQueue: agentQueue, WorkflowIDPrefix: "helpdesk-agent-", DataDir: data})
	if err != nil {
		return err
	}
	defer h.Close()
	if _, err := h.Deploy(ctx, "triage.agent", host.StartOptions{}); err != nil {
		return err
	}

	w := worker.New(c, serviceQueue, worker.Options{})
	w.RegisterWorkflow(RouteTicket)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	for _, ticket := range []string{"The logo is blurry", "Checkout is down", "Test: pretend there is an outage"} {
		execution, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: serviceQueue}, RouteTicket, ticket)
		if err != nil {
			return err
		}
		var owner string
		if err := execution.Get(ctx, &owner); err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", owner, ticket)
	}

	// The last ticket was not a real one, so the agent should forget it.
	result, err := h.Apply(ctx, "triage", host.Undo(1))
	if err != nil {
		return err
	}
	for _, change := range result.Plan.State {
		fmt.Printf("after the undo, %s is %s\n", change.Key, change.After)
	}
	return nil
}
