package host_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/host/embedded"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

// startServer runs an MCP server with the tools get and set, and returns the part of a manifest
// that names it.
func startServer(t *testing.T) (server *mcp.Server, manifest string) {
	server = mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil)
	addTool(server, mcp.Tool{Name: "get", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}})
	addTool(server, mcp.Tool{Name: "set"})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)
	return server, "servers: {crm: {url: " + listener.URL + "}}"
}

func addTool(server *mcp.Server, tool mcp.Tool) {
	tool.InputSchema = json.RawMessage(`{"type":"object"}`)
	server.AddTool(&tool, nil)
}

func TestADeploySaysWhatAServerHasChanged(t *testing.T) {
	t.Parallel()
	server, manifest := startServer(t)
	w := newWorld(t)
	w.deploy("p", manifest)
	addTool(server, mcp.Tool{Name: "set", Description: "Sets, and more."})
	addTool(server, mcp.Tool{Name: "wipe"})
	again := check.Must(w.Deploy(w.ctx, filepath.Join(w.dir, "p.agent"), host.StartOptions{}))(t)
	check.Mentions(t, again.Warnings, "added, changed or removed: set, wipe")
	check.Mentions(t, again.Warnings, "read_only: [get]")
}

func TestOnlyAManifestOnDiskMayRunCommands(t *testing.T) {
	t.Parallel()
	const stdio = "name: p\nservers: {local: {command: ./absent}}"
	_, remote := startServer(t)
	w := newWorld(t)
	_, err := w.DeployText(w.ctx, stdio, w.dir, host.StartOptions{})
	check.Fails(t, fault.Forbidden)(nil, err)
	check.Contains(t, fault.Explain(err), "--allow-commands")
	check.Fails(t, fault.Forbidden)(w.DeployText(w.ctx, "name: p\nworkspace: ./work\nshell: {}", w.dir, host.StartOptions{}))

	allowing := newWorld(t, func(o *host.Options) { o.AllowCommands = true })
	_, err = allowing.DeployText(w.ctx, stdio, w.dir, host.StartOptions{})
	check.Contains(t, fmt.Sprint(err), "it cannot be started")
	_, err = w.Deploy(w.ctx, w.write("p.agent", stdio), host.StartOptions{})
	check.Contains(t, fmt.Sprint(err), "it cannot be started")
	check.Must(w.DeployText(w.ctx, "name: p\n"+remote, w.dir, host.StartOptions{}))(t)
}

func TestAForkRunsWithoutItsOriginalsTriggers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deploy("p", "triggers: [{type: webhook, webhook_path: /in, webhook_port: 0}]").say("set k to 1")
	check.Empty(t, check.Must(w.Fork(w.ctx, "p", host.ForkOptions{Name: "fork"}))(t).Webhooks)
	fork := w.process("fork")
	fork.say("set j to 2")
	check.Equal(t, fork.state(), `{"j":2,"k":1}`)
}

func TestADeletedThreadLeavesNoBytes(t *testing.T) {
	long(t)
	t.Parallel()
	const key, text = "zebulon", "quokka"
	dir := t.TempDir()
	server := check.Must(embedded.Start(t.Context(), embedded.Options{Dir: dir}))(t)
	t.Cleanup(func() { _ = server.Close() })
	own := check.Must(client.Dial(client.Options{HostPort: server.Address(), Logger: hclog.NewNullLogger()}))(t)
	t.Cleanup(own.Close)
	w := newWorld(t, func(o *host.Options) {
		o.Client = own
		o.DataDir = dir
	})
	a := w.deploy("shop", rig.Shop{Charge: `once_per: "{{args.order}}"`}.Manifest()+"\nnotify: [{url: $OUTSIDE/hook, events: ['*']}]")
	gone := a.thread(key)
	kept := a.thread("kept")
	kept.say("set k to 1")
	gone.say("set k to " + text)
	gone.call("charge", `{"order":%q}`, text)
	gone.apply(host.Undo(1))
	gone.say("hello " + text)
	check.Must(w.Prune(w.ctx, gone.name, host.PruneOptions{KeepRuns: 1}))(t)
	holding := func() (files []string) {
		check.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			if bytes.Contains(content, []byte(key)) || bytes.Contains(content, []byte(text)) || strings.HasPrefix(path, "archive/") {
				files = append(files, path)
			}
			return err
		}))
		return files
	}
	check.Mentions(t, holding(), "temporal.db")

	check.Fails(t, fault.EffectStands)(w.Delete(w.ctx, gone.name, host.DeleteOptions{}))
	check.Equal(t, check.Must(w.Delete(w.ctx, gone.name, host.DeleteOptions{Force: true}))(t).Runs, 3)
	check.Empty(t, holding())
	check.Fails(t, fault.ProcessNotFound)(w.Status(w.ctx, gone.name))
	check.Equal(t, kept.state(), `{"k":1}`)
	check.Equal(t, gone.say("hello").Number, 1)
	check.Contains(t, kept.call("charge", `{"order":%q}`, text), "once_per")
}
