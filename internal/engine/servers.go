package engine

import (
	"context"
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// Build loads what a manifest names, asks its servers for their tools, and checks it all. It
// returns the deployment and the contents that go with it.
func (e *Engine) Build(ctx context.Context, m *manifest.Manifest) (*manifest.Deployment, [][]byte, error) {
	var servers []manifest.PinnedServer
	for _, spec := range m.Servers {
		pinned, err := e.pinServer(ctx, m.Name, spec)
		if f := fault.As(err); f != nil {
			return nil, nil, fault.New(f.Code, "server %s: %s", spec.Name, f.Message).WithHint("%s", f.Hint).Because(err)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("server %s: %w", spec.Name, err)
		}
		servers = append(servers, pinned)
	}
	return e.buildWith(ctx, m, servers)
}

func (e *Engine) pinServer(ctx context.Context, agent string, spec manifest.Server) (manifest.PinnedServer, error) {
	pinned, err := e.tools.Servers.Pin(ctx, agent, spec)
	if err != nil {
		return pinned, err
	}
	for _, tool := range pinned.Tools {
		err := e.Sandbox.CheckArgs(tool, []byte(`{}`))
		// Any other error is about the arguments.
		if fault.Is(err, fault.InvalidPlugin) && !tool.Hidden {
			return pinned, fault.New(fault.InvalidManifest, "%v", err).
				WithHint("Under the server, give it another with `tools: {%s: {input_schema: …}}`, or set `hidden: true` there.", tool.Name)
		}
	}
	return pinned, nil
}

// checkServerNames refuses a server's tool whose name another tool of the deployment has.
func checkServerNames(d *manifest.Deployment) error {
	for i, pinned := range d.Servers {
		server := d.Manifest.Servers[i].Name
		for _, tool := range pinned.Tools {
			first, _ := d.Find(tool.Name)
			other := "the plugin " + first.Plugin.Name
			if first.Server != nil {
				other = "the server " + first.Server.Name
			}
			if first.Server == nil || first.Server.Name != server {
				return fault.New(fault.InvalidManifest, "%s and the server %s both have a tool %s", other, server, tool.Name).
					WithHint("Under %[1]s, rename all its tools with `prefix: %[1]s_`, or this one with `tools: {%[1]s_%[2]s: {export: %[3]s}}`.", server, tool.Name, tool.Export)
			}
		}
	}
	return nil
}
