package mcpserve

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// progressEvery is how often a client that asks for progress is told what its call waits for.
	progressEvery = time.Second
	// queueDepth is how far into the queue a call is looked for.
	queueDepth = 500
	// A cancelled call that has left the queue is watched for withdrawPatience, at intervals of
	// withdrawEvery, since it may be about to ask for approval.
	withdrawPatience = 5 * time.Second
	withdrawEvery    = 100 * time.Millisecond

	actor = "mcp client"
)

// wait returns the run of a queued call. If the client gives up first, the call is withdrawn.
func (s *server) wait(ctx context.Context, req *mcp.CallToolRequest, eventID string) (journal.Run, error) {
	reporting, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	if req.Params.GetProgressToken() != nil {
		reporter.Go(func() { s.reportProgress(reporting, req, eventID) })
	}
	run, err := s.Client.Wait(ctx, s.Name, eventID)
	stop()
	reporter.Wait()
	if err == nil || ctx.Err() == nil {
		return run, err
	}
	withdrawing, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawPatience)
	defer cancel()
	if err := s.withdraw(withdrawing, eventID); err != nil {
		s.Logger.Warn("a cancelled call was not withdrawn, and may go on", "tool", req.Params.Name, "event", eventID, "error", err)
	}
	return run, err
}

// reportProgress counts seconds as the progress, since a call has no known total.
func (s *server) reportProgress(ctx context.Context, req *mcp.CallToolRequest, eventID string) {
	began := time.Now()
	for pause(ctx, progressEvery) {
		message, err := s.describeWait(ctx, eventID)
		if err != nil {
			// The wait itself reports a host that has gone.
			continue
		}
		progress := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: time.Since(began).Seconds(), Message: message}
		if req.Session.NotifyProgress(ctx, progress) != nil {
			return
		}
	}
}

func (s *server) describeWait(ctx context.Context, eventID string) (string, error) {
	status, running, err := s.inFlight(ctx, eventID)
	switch {
	case err != nil:
		return "", err
	case running && status.Approval != nil:
		return fmt.Sprintf("Waiting for a person to run: unstitch approve %s %s", s.Name, status.Approval.ID), nil
	case running:
		return fmt.Sprintf("Running, as run %d", status.OpenRun), nil
	}
	queue, err := s.Client.Queue(ctx, s.Name, queueDepth)
	i := slices.IndexFunc(queue, func(q service.Queued) bool { return q.EventID == eventID })
	if i < 0 {
		return "Waiting", err
	}
	return fmt.Sprintf("Number %d in the queue of %s, which is %s", i+1, s.Name, status.State), err
}

// inFlight returns the process's status, and whether its open run is that of an event.
func (s *server) inFlight(ctx context.Context, eventID string) (service.Status, bool, error) {
	status, err := s.Client.Status(ctx, s.Name)
	if err != nil || status.OpenRun == 0 {
		return status, false, err
	}
	run, err := s.Client.Run(ctx, s.Name, status.OpenRun, service.RunQuery{})
	return status, run.EventID == eventID, err
}

// withdraw keeps a call from starting: it drops one that is queued, and denies one that waits for
// approval. A tool that has started goes on.
func (s *server) withdraw(ctx context.Context, eventID string) error {
	if err := s.Client.Drop(ctx, s.Name, eventID, actor); !fault.Is(err, fault.EventNotFound) {
		return err
	}
	for {
		status, running, err := s.inFlight(ctx, eventID)
		if err != nil || !running {
			return err
		}
		if status.Approval != nil {
			return s.Client.Deny(ctx, s.Name, status.Approval.ID, service.Settlement{Actor: actor, Note: "the client cancelled the call"})
		}
		if !pause(ctx, withdrawEvery) {
			return fault.New(fault.InvalidState, "it has started, as run %d", status.OpenRun)
		}
	}
}

// pause reports false if the context ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
