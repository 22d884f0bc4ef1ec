package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// Build loads what a manifest names, asks its servers for their tools, and checks it all. It
// returns the deployment and the contents that go with it.
func (r *Runner) Build(ctx context.Context, m *manifest.Manifest) (*manifest.Deployment, [][]byte, error) {
	servers := make([]manifest.PinnedServer, len(m.Servers))
	errs := make([]error, len(m.Servers))
	var asking sync.WaitGroup
	for i, spec := range m.Servers {
		asking.Go(func() {
			pinned, err := r.pinServer(ctx, m.Name, spec)
			servers[i], errs[i] = pinned, errorOf("server "+spec.Name, err)
		})
	}
	asking.Wait()
	databases, unready := r.pinDatabases(ctx, m)
	return r.buildWith(ctx, &manifest.Deployment{Manifest: *m, Servers: servers, Databases: databases}, slices.Concat(errs, unready)...)
}

// EndServers ends this host's copies of an agent's servers, once their calls have ended.
func (r *Runner) EndServers(agent string) { r.tools.Servers.Disconnect(agent) }

// errorOf names the part of a manifest that an error is about.
func errorOf(part string, err error) error {
	if f := fault.As(err); f != nil {
		return fault.New(f.Code, "%s: %s", part, f.Message).WithHint("%s", f.Hint).Because(err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", part, err)
	}
	return nil
}

func (r *Runner) pinServer(ctx context.Context, agent string, spec manifest.Server) (manifest.PinnedServer, error) {
	pinned, err := r.tools.Servers.Pin(ctx, agent, spec)
	if err != nil {
		return pinned, err
	}
	var errs []error
	for _, tool := range pinned.Tools {
		err := r.Sandbox.CheckArgs(tool, []byte(`{}`))
		// Any other error is about the arguments.
		if fault.Is(err, fault.InvalidPlugin) && !tool.Hidden {
			errs = append(errs, fault.New(fault.InvalidManifest, "%v", err).
				WithHint("Under the server, give it another with `tools: {%s: {input_schema: …}}`, or set `hidden: true` there.", tool.Name))
		}
	}
	return pinned, fault.Join(errs...)
}

// serverClashes returns an error for each server with a tool whose name an earlier tool has.
func serverClashes(d *manifest.Deployment) (errs []error) {
	for i, pinned := range d.Servers {
		server := d.Manifest.Servers[i].Name
		for _, tool := range pinned.Tools {
			first, _ := d.Find(tool.Name)
			other := "the plugin " + first.Plugin.Name
			if first.Shell != nil {
				other = "the shell"
			}
			if first.Database != nil {
				other = "the database " + first.Database.Name
			}
			if first.Server != nil {
				other = "the server " + first.Server.Name
			}
			if first.Server == nil || first.Server.Name != server {
				errs = append(errs, fault.New(fault.InvalidManifest, "%s and the server %s both have a tool %s", other, server, tool.Name).
					WithHint("Under %[1]s, rename all its tools with `prefix: %[1]s_`, or this one with `tools: {%[1]s_%[2]s: {export: %[3]s}}`.", server, tool.Name, tool.Export))
				break
			}
		}
	}
	return errs
}
