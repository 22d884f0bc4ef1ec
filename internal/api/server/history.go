package server

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const maxImport = 16 << 30

func (c *call) fork(opts service.ForkOptions) (service.Status, error) {
	if opts.Name == "" {
		return service.Status{}, missing("name").WithHint("Name the new process.")
	}
	if err := cmp.Or(absolute("manifest", opts.Manifest), absolute("workspace", opts.Workspace)); err != nil {
		return service.Status{}, err
	}
	return c.host.Fork(c.ctx, c.name, opts)
}

func (c *call) prune(body api.PruneRequest) (service.Pruned, error) {
	if err := mayChange(c.token); err != nil && !body.DryRun {
		return service.Pruned{}, err
	}
	age, err := time.ParseDuration(cmp.Or(body.OlderThan, "0"))
	if err != nil {
		return service.Pruned{}, fault.New(fault.InvalidField, "older_than cannot be %.40q", body.OlderThan).WithHint(`Give a duration, such as "720h".`)
	}
	c.as(body.Actor)
	pruned, err := c.host.Prune(c.ctx, c.name, service.PruneOptions{OlderThan: age, KeepRuns: body.KeepRuns, DryRun: body.DryRun})
	c.changed = !body.DryRun && pruned.Runs > 0
	return pruned, err
}

func (c *call) verify() (journal.Report, error) { return c.host.Verify(c.ctx, c.name) }

// download knows whether a reply has begun, after which no error can be sent.
type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	d.begun = true
	return d.w.Write(p)
}

func (c *call) export() (any, error) {
	c.w.Header().Set("Content-Type", string(jsonLines))
	out := &download{w: c.w}
	err := c.host.Export(c.ctx, c.name, out)
	if err != nil && out.begun {
		// Cutting the connection is the only way left to say that the export is not whole.
		c.Logger.Warn("an export was cut short", "process", record.StoredName(c.name), "error", err)
		panic(http.ErrAbortHandler)
	}
	return nil, err
}

func (c *call) importProcess() (any, error) {
	status, err := c.host.Import(c.ctx, http.MaxBytesReader(c.w, c.input, maxImport), c.query.Get("name"))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = fault.New(fault.TooLarge, "the export is over %d GiB", maxImport>>30).WithHint("Prune the process, and export it again.")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fault.New(fault.InvalidJSON, "the export arrived too slowly").WithHint("Nothing was imported. Send it again.")
	}
	return status, err
}
