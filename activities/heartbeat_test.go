package activities

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
)

func TestALostHeartbeatEndsNoStep(t *testing.T) {
	// Each heartbeat arrives, and then waits for the test to say what becomes of its answer.
	fates := make(chan error)
	intercept := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, conn, opts...)
		if _, beat := req.(*workflowservice.RecordActivityTaskHeartbeatRequest); beat && err == nil {
			if fate := <-fates; fate != nil {
				return fate
			}
		}
		return err
	}
	c, err := client.DialContext(t.Context(), client.Options{
		HostPort: testtemporal.Address(t), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	ended := make(chan error, 1)
	w := worker.New(c, t.Name(), worker.Options{})
	w.RegisterActivityWithOptions(func(ctx context.Context) error {
		defer heartbeat(ctx, c)()
		<-ctx.Done()
		ended <- context.Cause(ctx)
		return ctx.Err()
	}, activity.RegisterOptions{Name: "step"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		opts := workflow.ActivityOptions{StartToCloseTimeout: time.Minute, HeartbeatTimeout: 5 * time.Second, WaitForCancellation: true}
		return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, opts), "step").Get(ctx, nil)
	}, workflow.RegisterOptions{Name: "waits"})
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: t.Name()}, "waits")
	if err != nil {
		t.Fatal(err)
	}

	for _, fate := range []error{status.Error(codes.DeadlineExceeded, "slow"), nil} {
		select {
		case fates <- fate:
		case cause := <-ended:
			t.Errorf("the step was ended by: %v", cause)
		}
	}
	close(fates)
	if err := c.CancelWorkflow(t.Context(), run.GetID(), ""); err != nil {
		t.Fatal(err)
	}
	if err := run.Get(t.Context(), nil); !temporal.IsCanceledError(err) {
		t.Errorf("the cancelled workflow ended with: %v", err)
	}
}
