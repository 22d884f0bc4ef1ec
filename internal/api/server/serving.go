package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// This file has what the API and the console both do while they serve a request.

// Explain returns an error as the sender of a request is told it, and logs one that was not expected.
func Explain(r *http.Request, log hclog.Logger, err error) *fault.Error {
	if f := fault.As(err); f != nil {
		return f
	}
	if r.Context().Err() != nil || errors.Is(err, context.Canceled) {
		return fault.New(fault.Unavailable, "the host stopped waiting before the call had ended").
			WithHint("What it had begun goes on. Look before you try again.")
	}
	log.Error("a request failed", "method", r.Method, "route", r.Pattern, "error", err)
	return fault.New(fault.Internal, "%v", err)
}

// Change says which process a request changed, in whose name, and with what HTTP status.
type Change struct {
	Name, Actor string
	Status      int
}

// RecordChange journals a request that changed a process. The change stands either way, so a
// failure is only logged.
func RecordChange(h *host.Host, r *http.Request, log hclog.Logger, change Change) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
	defer cancel()
	request := service.Request{Method: r.Method, Route: r.URL.Path, Status: change.Status, Actor: change.Actor}
	if err := h.RecordRequest(ctx, change.Name, request); err != nil {
		log.Error("cannot journal a request", "process", record.StoredName(change.Name), "error", err)
	}
}

// UntilClosed returns a context that also ends when a channel is closed.
func UntilClosed(parent context.Context, closing <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		select {
		case <-closing:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
