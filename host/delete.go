package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// Delete erases a thread, or an agent with all its threads, for good: its journal, archives,
// a workspace that the host made for it, and its histories in Temporal. If it fails after the
// journal's part, calling it again does the rest.
func (h *Host) Delete(ctx context.Context, name string, opts DeleteOptions) (Deleted, error) {
	if err := h.online(); err != nil {
		return Deleted{}, err
	}
	deleted, err := service.Erase(ctx, h.core, name, opts)
	if err != nil {
		return Deleted{}, err
	}
	h.runner.Forget(name)
	err = h.triggers.remove(ctx, name)
	if err == nil {
		deleted.Workflows, err = h.deleteHistories(ctx, name)
	}
	if err == nil {
		err = h.scrub(ctx)
	}
	if err != nil {
		return deleted, fault.New(fault.Unavailable, "it is gone from the journal, but not all of its traces are: %v", err).
			WithHint("Delete it again to finish.").Because(err)
	}
	return deleted, nil
}

// deleteHistories deletes the workflows of a process, of its threads, operations, schedules
// and notifications, and waits until Temporal lists none.
func (h *Host) deleteHistories(ctx context.Context, name string) (int, error) {
	// Temporal's list lags behind, so it has to be empty for a while.
	const pause, quietRounds = 250 * time.Millisecond, 3
	namespace, err := h.core.Store.Namespace(ctx)
	if err != nil || namespace == "" {
		return 0, err
	}
	asked := map[string]*common.WorkflowExecution{}
	for quiet, progressed := 0, time.Now(); quiet < quietRounds; time.Sleep(pause) {
		listed, err := h.listWorkflows(ctx, h.temporal.ID(name))
		if err != nil {
			return len(asked), err
		}
		quiet++
		for _, execution := range listed {
			quiet = 0
			if asked[execution.GetRunId()] != nil {
				continue
			}
			asked[execution.GetRunId()], progressed = execution, time.Now()
			_, err := h.temporal.client.WorkflowService().DeleteWorkflowExecution(ctx,
				&workflowservice.DeleteWorkflowExecutionRequest{Namespace: namespace, WorkflowExecution: execution})
			if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
				return len(asked), err
			}
		}
		if time.Since(progressed) > 2*time.Minute {
			return len(asked), errors.New("its workflows are still listed in Temporal")
		}
	}
	return len(asked), nil
}

// listWorkflows returns some of the workflows that belong to a process's, or none if none do.
func (h *Host) listWorkflows(ctx context.Context, id string) ([]*common.WorkflowExecution, error) {
	prefixes := []string{id + ":", id + "~", notifyPrefix + id + ":", notifyPrefix + id + "~"}
	query := fmt.Sprintf("WorkflowId = %q OR RootWorkflowId = %[1]q OR RootWorkflowId STARTS_WITH %q", id, id+"~")
	for _, prefix := range prefixes {
		query += fmt.Sprintf(" OR WorkflowId STARTS_WITH %q", prefix)
	}
	// Some of Temporal's stores ignore case, and would list those of "bot" for "Bot".
	belongs := func(workflowID string) bool {
		return workflowID == id || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(workflowID, prefix) })
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
	for {
		page, err := h.temporal.client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		var found []*common.WorkflowExecution
		for _, info := range page.GetExecutions() {
			if belongs(info.GetExecution().GetWorkflowId()) || belongs(info.GetRootExecution().GetWorkflowId()) {
				found = append(found, info.GetExecution())
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(found) > 0 || len(request.NextPageToken) == 0 {
			return found, nil
		}
	}
}

// scrub clears the erased bytes out of the SQLite files in the data directory.
func (h *Host) scrub(ctx context.Context) error {
	if err := h.core.Store.Scrub(ctx); err != nil {
		return err
	}
	embedded := filepath.Join(h.core.DataDir, "temporal.db")
	if _, err := os.Stat(embedded); h.core.DataDir == "" || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return journal.EmptyLog(ctx, embedded)
}
