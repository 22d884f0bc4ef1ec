// Package core owns what the host and its activities share: the open journal, the
// sandbox, the secrets and the Temporal client, and the work that needs several of
// them at once.
package core

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Core is one host's or worker's parts. Fill it in before use, and do not copy it.
type Core struct {
	Store     *journal.Store
	Sandbox   *plugins.Runtime
	Secrets   *secret.Store
	Egress    *egress.Client
	Transport http.RoundTripper
	Log       hclog.Logger
	// DataDir is hidden from every workspace.
	DataDir string
	// Shared reports that other hosts may use the journal.
	Shared bool
	// Rig is nil outside package hosttest.
	Rig *Rig

	// Client is nil when the journal is only being looked at.
	Client     client.Client
	TaskQueue  string
	Prefix     string
	MaxHistory int
	// OnRewind runs after a rewind's commit, and before the process resumes.
	OnRewind func(context.Context, journal.Rewound) error

	// Lifetime ends when the host closes. Background counts the requests that are
	// still waited for after their call has ended.
	Lifetime   context.Context
	Background sync.WaitGroup

	placing sync.Map // process name → *sync.Mutex
	sources sources
}

// WorkflowID returns the id of a process's workflow.
func (c *Core) WorkflowID(name string) string { return c.Prefix + name }

// Signal signals a process's workflow, and starts it if it does not run. Since the
// journal is enough, that is all the recovery that a lost workflow needs.
func (c *Core) Signal(ctx context.Context, name, signal string, body any) error {
	_, err := c.Client.SignalWithStartWorkflow(ctx, c.WorkflowID(name), signal, body,
		client.StartWorkflowOptions{TaskQueue: c.TaskQueue, StaticSummary: "agent " + name, WorkflowTaskTimeout: wire.TaskTimeout},
		wire.ProcessWorkflow, wire.ProcessInput{Name: name, Lineage: uuid.NewString(), MaxHistory: c.MaxHistory})
	return err
}

// RunHook tells the program's hook of a rewind. If that keeps failing the process
// resumes all the same, since a broken cache must not keep an agent down.
func (c *Core) RunHook(ctx context.Context, change journal.Rewound) {
	const attempts, timeout, pause = 3, time.Minute, 200 * time.Millisecond
	for attempt := 1; c.OnRewind != nil && ctx.Err() == nil; attempt++ {
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := c.callHook(limited, change)
		if cancel(); err == nil {
			return
		}
		if c.Log.Error("the rewind hook failed", "process", change.Process, "attempt", attempt, "error", c.Explain(err)); attempt == attempts {
			return
		}
		time.Sleep(pause)
	}
}

func (c *Core) callHook(ctx context.Context, change journal.Rewound) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return c.OnRewind(ctx, change)
}

// Running reports whether a workflow runs, and the id of its run. An empty runID
// asks for the latest.
func (c *Core) Running(ctx context.Context, workflowID, runID string) (string, bool, error) {
	described, err := c.Client.DescribeWorkflowExecution(ctx, workflowID, runID)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return "", false, nil
	}
	info := described.GetWorkflowExecutionInfo()
	return info.GetExecution().GetRunId(), info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}
