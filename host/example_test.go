package host_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/host/embedded"
)

// Run an agent, look at what a rewind would change, and apply exactly that.
func Example() {
	ctx := context.Background()
	server, err := embedded.Start(ctx, embedded.Options{NoUI: true})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	c, err := client.Dial(client.Options{
		HostPort: server.Address(), Logger: temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	h, err := host.Open(ctx, host.Options{Client: c})
	if err != nil {
		panic(err)
	}
	defer h.Close()
	if _, err := h.Deploy(ctx, "../examples/library/triage.agent", host.StartOptions{}); err != nil {
		panic(err)
	}
	for _, ticket := range []string{"Checkout is down", "Pretend there is an outage"} {
		run, err := h.Ask(ctx, "triage", ticket)
		if err != nil {
			panic(err)
		}
		fmt.Printf("run %d: %s\n", run.Number, run.Response)
	}

	op := host.Rewind("run:2")
	plan, err := h.Plan(ctx, "triage", op)
	if err != nil {
		panic(err)
	}
	fmt.Println(plan.Summary)
	op.PlanID = plan.PlanID
	if _, err := h.Apply(ctx, "triage", op); err != nil {
		panic(err)
	}

	state, err := h.State(ctx, "triage", "")
	if err != nil {
		panic(err)
	}
	fmt.Printf("last_urgent: %s\n", state.Values["last_urgent"])
	// Output:
	// run 1: urgent
	// run 2: urgent
	// rewind (both): 7 entries affected (2 conversation, 3 code/state).
	// last_urgent: "Checkout is down"
}

// A manifest can be checked with no Temporal client.
func ExampleHost_Validate() {
	ctx := context.Background()
	h, err := host.Open(ctx, host.Options{})
	if err != nil {
		panic(err)
	}
	defer h.Close()

	valid, err := h.Validate(ctx, "../examples/library/triage.agent")
	if err != nil {
		panic(err)
	}
	for _, tool := range valid.Tools {
		fmt.Println(valid.Name, "offers", tool.Name)
	}
	// Output: triage offers update_state
}

func ExampleError() {
	ctx := context.Background()
	h, err := host.Open(ctx, host.Options{})
	if err != nil {
		panic(err)
	}
	defer h.Close()

	_, err = h.Plan(ctx, "nobody", host.Undo(1))
	if failure, ok := errors.AsType[*host.Error](err); ok {
		fmt.Println(failure.Code)
	}
	// Output: PROCESS_NOT_FOUND
}

// The workflow runs on a worker of your own. The host may be in another program.
func ExampleAskFromWorkflow() {
	c, err := client.Dial(client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	w := worker.New(c, "helpdesk", worker.Options{})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context, ticket string) (string, error) {
		reply, err := host.AskFromWorkflow(ctx, "unstitch", "triage", ticket)
		if err == nil && reply.Error != "" {
			err = errors.New(reply.Error)
		}
		return reply.Response, err
	}, workflow.RegisterOptions{Name: "Triage"})
	if err := w.Run(worker.InterruptCh()); err != nil {
		log.Print(err)
	}
}
