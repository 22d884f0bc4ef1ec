package host

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// howToUse is on the page of every process's workflow.
const howToUse = "This agent's runs, state and effects are under **Current Details**, with the signals that rewind it. " +
	"Its tool calls are in the timeline, and each rewind is a child workflow whose page is its plan. " +
	"Each thread has a workflow of its own, whose id is the agent's, `~` and a digest of its key.\n\n" +
	"**Cancel and Terminate do not stop an agent:** its host starts a new workflow, which goes on where this one was. " +
	"Send the signal `suspend` or `stop` instead."

// workflowClient reaches the workflows of processes. Its client is nil when the journal is
// only being looked at.
type workflowClient struct {
	client     client.Client
	taskQueue  string
	prefix     string
	maxHistory int
}

func (w *workflowClient) online() error {
	if w.client == nil {
		return undo.ErrNoHost()
	}
	return nil
}

// ID returns the id of a process's workflow.
func (w *workflowClient) ID(name string) string { return w.prefix + record.StoredName(name) }

// Signal signals a process's workflow, and starts it if it does not run. Since the journal
// is enough, that is all the recovery that a lost workflow needs.
func (w *workflowClient) Signal(ctx context.Context, name, signal string, body any) error {
	if err := w.online(); err != nil {
		return err
	}
	name = record.StoredName(name)
	options := client.StartWorkflowOptions{
		TaskQueue: w.taskQueue, StaticSummary: "agent " + name, StaticDetails: howToUse, WorkflowTaskTimeout: wire.TaskTimeout,
	}
	input := wire.ProcessInput{Name: name, Lineage: uuid.NewString(), MaxHistory: w.maxHistory}
	_, err := w.client.SignalWithStartWorkflow(ctx, w.ID(name), signal, body, options, wire.ProcessWorkflow, input)
	return unreachable(err)
}

// Running reports whether a workflow runs, and the id of its run.
func (w *workflowClient) Running(ctx context.Context, workflowID, runID string) (string, bool, error) {
	described, err := w.describe(ctx, workflowID, runID)
	return described.GetWorkflowExecutionInfo().GetExecution().GetRunId(), isRunning(described), err
}

// describe returns nil for a workflow that Temporal does not know.
func (w *workflowClient) describe(ctx context.Context, workflowID, runID string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	described, err := w.client.DescribeWorkflowExecution(ctx, workflowID, runID)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return nil, nil
	}
	return described, unreachable(err)
}

// checkHealth reports whether Temporal answers. Its cloud keeps the health check from clients
// with an API key, so after a refusal it is asked about a workflow instead.
func (w *workflowClient) checkHealth(ctx context.Context) error {
	_, err := w.client.CheckHealth(ctx, nil)
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	_, lacking := errors.AsType[*serviceerror.Unimplemented](err)
	if denied || lacking || status.Code(err) == codes.Unauthenticated {
		_, err = w.describe(ctx, w.prefix+":health", "")
	}
	return unreachable(err)
}

func isRunning(described *workflowservice.DescribeWorkflowExecutionResponse) bool {
	return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
}

func unreachable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || fault.As(err) != nil {
		return err
	}
	return fault.New(fault.Unavailable, "Temporal did not answer: %v", err).WithHint("Check that it is running, and try again.").Because(err)
}
