package server

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (c *call) processes() (api.ProcessesReply, error) {
	all, err := c.host.Processes(c.ctx)
	all = slices.DeleteFunc(all, func(s service.Status) bool { return !c.token.Covers(s.Name) })
	return api.ProcessesReply{Processes: list(all)}, err
}

func (c *call) describe() (service.Status, error) { return c.host.Status(c.ctx, c.name) }

// absolute refuses a path that would depend on where the host was started.
func absolute(field, path string) error {
	if path != "" && !filepath.IsAbs(path) {
		return fault.New(fault.InvalidField, "%s must be an absolute path, not %.200q", field, path).WithHint("It is read on the host's disk.")
	}
	return nil
}

func (c *call) deploy(body api.DeployRequest) (out service.Deployed, err error) {
	switch {
	case body.Path == "" && body.Manifest == "":
		return out, missing("path").WithHint("Give the absolute path of a manifest on the host's disk, or its text as manifest.")
	case body.Path != "" && (body.Manifest != "" || body.Dir != ""):
		return out, fault.New(fault.InvalidField, "path goes with neither manifest nor dir").WithHint("Give the path, or the text.")
	}
	if err := cmp.Or(absolute("path", body.Path), absolute("dir", body.Dir)); err != nil {
		return out, err
	}
	opts := service.StartOptions{Fresh: body.Fresh, Actor: c.as(body.Actor)}
	if body.Path != "" {
		out, err = c.host.Deploy(c.ctx, body.Path, opts)
	} else {
		out, err = c.host.DeployText(c.ctx, body.Manifest, body.Dir, opts)
	}
	c.name = out.Name
	if err == nil && !out.Created {
		c.changed = out.Changed || body.Fresh || c.restarted()
	}
	return out, err
}

// restarted reports whether the process came out of a stop during this call. A deploy
// cannot look beforehand, since only the manifest knows the name.
func (c *call) restarted() bool {
	last, err := c.host.Journal(c.ctx, c.name, service.JournalQuery{Type: record.TypeRecovered.String(), Limit: 1})
	return err == nil && len(last) == 1 && !last[0].Timestamp.Before(c.began.Truncate(time.Millisecond))
}

func (c *call) start(opts service.StartOptions) (service.Status, error) {
	opts.Actor = c.as(opts.Actor)
	status, err := c.host.Start(c.ctx, c.name, opts)
	c.changed = err == nil && (opts.Fresh || c.restarted())
	return status, err
}

func control(
	act func(*host.Host, context.Context, string, service.ControlOptions) (service.Status, error),
) func(*call, service.ControlOptions) (service.Status, error) {
	return func(c *call, opts service.ControlOptions) (service.Status, error) {
		opts.Actor = c.changing(opts.Actor)
		return act(c.host, c.ctx, c.name, opts)
	}
}

func (c *call) wait() (journal.Run, error) { return c.host.Wait(c.ctx, c.name, c.r.PathValue("id")) }

func (c *call) queue() (api.QueueReply, error) {
	events, err := c.host.Queue(c.ctx, c.name, c.limit())
	return api.QueueReply{Events: list(events)}, err
}

func (c *call) drop(body api.DropRequest) (api.EventReply, error) {
	id := c.r.PathValue("id")
	return api.EventReply{EventID: id}, c.host.Drop(c.ctx, c.name, id, c.changing(body.Actor))
}

func (c *call) retry(body api.RetryRequest) (api.EventReply, error) {
	if body.Target == "" {
		return api.EventReply{}, missing("target_entry_id").WithHint(`Name the run that failed, such as "run:7".`)
	}
	id, err := c.host.Retry(c.ctx, c.name, body.Target, c.changing(body.Actor))
	return api.EventReply{EventID: id}, err
}

func (c *call) tools() (api.ToolsReply, error) {
	tools, err := c.host.Tools(c.ctx, c.name)
	return api.ToolsReply{Tools: list(tools)}, err
}

func (c *call) callTool(body api.CallRequest) (any, error) {
	if body.Tool == "" {
		return nil, missing("tool")
	}
	if body.Wait == nil || *body.Wait {
		return c.host.Call(c.ctx, c.name, body.Tool, body.Args)
	}
	id, err := c.host.PostCall(c.ctx, c.name, body.Tool, body.Args)
	if err != nil {
		return nil, err
	}
	c.status = http.StatusAccepted
	return api.EventReply{EventID: id}, nil
}
