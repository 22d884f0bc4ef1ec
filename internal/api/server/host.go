package server

import (
	"context"
	_ "embed" // for openapi.json
	"encoding/json"
	"net/http"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

//go:embed openapi.json
var description []byte

func (c *call) openAPI() (any, error) { return json.RawMessage(description), nil }

func (c *call) health() (api.StatusReply, error) { return api.StatusReply{Status: "ok"}, nil }

func (c *call) ready() (api.StatusReply, error) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	err := c.host.Ready(ctx)
	if err != nil && fault.As(err) == nil {
		err = fault.New(fault.Unavailable, "the journal did not answer: %v", err)
	}
	return api.StatusReply{Status: "ready"}, err
}

// probe is ready for a caller with no token, who is not told the cause.
func (c *call) probe() (api.StatusReply, error) {
	reply, err := c.ready()
	if err != nil {
		err = fault.New(fault.Unavailable, "the host is not ready").WithHint("%s/ready gives the cause.", api.Prefix)
	}
	return reply, err
}

func (c *call) metrics() (any, error) {
	processes, err := c.host.Processes(c.ctx)
	if err != nil {
		c.Logger.Error("cannot read the processes for the metrics", "error", err)
		processes = nil
	}
	c.Metrics.handler(processes, err == nil).ServeHTTP(c.w, c.r)
	return nil, nil
}

func (c *call) shutdown(struct{}) (any, error) {
	if c.Shutdown == nil {
		return nil, fault.New(fault.InvalidState, "this host cannot be shut down through its API").WithHint("End the program that it runs in.")
	}
	c.status = http.StatusAccepted
	c.reply(api.StatusReply{Status: "shutting_down"})
	// A writer that cannot flush has no connection for the shutdown to cut.
	_ = http.NewResponseController(c.w).Flush()
	go c.Shutdown()
	return nil, nil
}
