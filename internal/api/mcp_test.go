package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/mcpserve"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// serveFor makes the test binary an MCP server of the host at the URL that it holds.
const serveFor = "UNSTITCH_TEST_SERVE_MCP"

func TestMain(m *testing.M) {
	url := os.Getenv(serveFor)
	if url == "" {
		os.Exit(m.Run())
	}
	if err := mcpserve.Serve(context.Background(), mcpserve.Options{Client: api.NewClient(url, full), Name: "shop", In: os.Stdin, Out: os.Stdout}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (w *world) connectMCP(opts *mcp.ClientOptions) *mcp.ClientSession {
	server := exec.Command(must(os.Executable()))
	server.Env = append(os.Environ(), serveFor+"="+w.url)
	return must(mcp.NewClient(&mcp.Implementation{Name: "test"}, opts).Connect(w.ctx, &mcp.CommandTransport{Command: server}, nil))
}

func TestMCPWithTheGoClient(t *testing.T) {
	long(t)
	w := newWorld(t)
	refused(t, mcpserve.Serve(w.ctx, mcpserve.Options{Client: w.Client, Name: "other", Out: io.Discard}), fault.ProcessNotFound)

	session := w.connectMCP(nil)
	defer func() { w.ok(session.Close()) }()
	names := func() string {
		var names []string
		for _, tool := range must(session.ListTools(w.ctx, nil)).Tools {
			names = append(names, tool.Name)
		}
		return strings.Join(names, " ")
	}
	call := func(tool, args string, failed bool, text string) {
		t.Helper()
		result := must(session.CallTool(w.ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}))
		equal(t, result.IsError, failed)
		holds(t, result.Content[0].(*mcp.TextContent).Text, text)
	}
	holds(t, names(), "charge", "write_file", "update_state")
	equal(t, strings.Contains(names(), "refund"), false)
	hints := map[string]string{}
	for _, tool := range must(session.ListTools(w.ctx, nil)).Tools {
		a := tool.Annotations
		hints[tool.Name] = fmt.Sprintf("reads=%t destroys=%t open=%t", a.ReadOnlyHint, *a.DestructiveHint, *a.OpenWorldHint)
	}
	equal(t, hints["read_file"], "reads=true destroys=false open=false")
	equal(t, hints["write_file"], "reads=false destroys=true open=false")
	equal(t, hints["update_state"], "reads=false destroys=true open=false")
	equal(t, hints["charge"], "reads=false destroys=true open=true")

	call("update_state", `{"key":"a","value":9007199254740993}`, false, "")
	call("write_file", `{"path":"f.txt","content":"from go"}`, false, "")
	equal(t, w.file("f.txt"), "from go")
	must(w.Apply(w.ctx, "shop", wire.Request{Operation: wire.Undo}))
	equal(t, w.file("f.txt")+w.state(), `absent{"a":9007199254740993}`)

	call("list_files", `null`, false, "")
	call("write_file", `{"path":1}`, true, "path")
	call("update_state", `{"key":"z","value":1}`, true, "z")
	if _, err := session.CallTool(w.ctx, &mcp.CallToolParams{Name: "refund"}); err == nil {
		t.Error("a hidden tool was called")
	}

	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
	call("list_files", `{}`, true, "suspended")
	equal(t, w.status().Queued, 0)

	w.write("shop.agent", "version: \"1.0\"\nname: shop\nmodel: scripted:script.yaml\ncontext: {state_tool: true}\n")
	must(w.Deploy(w.ctx, w.path("shop.agent"), host.StartOptions{}))
	equal(t, names(), "update_state")
}

func TestMCPTellsOfAWaitAndWithdrawsACancelledCall(t *testing.T) {
	w := newWorld(t)
	var told sync.Map
	session := w.connectMCP(&mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
		told.Store(req.Params.ProgressToken, req.Params.Message)
	}})
	defer func() { w.ok(session.Close()) }()
	// start makes a call, and returns once its progress says what it waits for.
	start := func(tool, args, wait string) context.CancelFunc {
		ctx, cancel := context.WithCancel(w.ctx)
		params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}
		params.SetProgressToken(tool)
		go func() { _, _ = session.CallTool(ctx, params) }()
		w.until(wait, func() bool {
			message, _ := told.Load(tool)
			return strings.Contains(fmt.Sprint(message), wait)
		})
		return cancel
	}
	cancelCharge := start("charge", `{"amount":500}`, "unstitch approve shop ")
	cancelWrite := start("write_file", `{"path":"f.txt","content":"late"}`, "Number 1 in the queue")

	cancelWrite()
	w.until("the queued call is dropped", func() bool { return w.status().Queued == 0 })
	equal(t, w.status().Approval != nil, true)
	cancelCharge()
	w.until("the waiting call is denied", func() bool { return w.status().OpenRun == 0 })
	runs := must(w.Runs(w.ctx, "shop", host.RunsQuery{}))
	equal(t, len(runs), 1)
	holds(t, runs[0].Error, "the client cancelled the call")
	equal(t, w.file("f.txt")+w.requests(), "absent")
}

func TestMCPWithTheTypeScriptClient(t *testing.T) {
	long(t)
	if os.Getenv("UNSTITCH_TEST_ALL") != "1" {
		t.Skip("skipped because it needs node, and the MCP client from npm; set UNSTITCH_TEST_ALL=1 to run it")
	}
	w := newWorld(t)
	run := func(name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(w.ctx, name, args...)
		cmd.Dir, cmd.Env = w.dir, append(os.Environ(), serveFor+"="+w.url)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		return string(out)
	}
	run("npm", "install", "--prefix", w.dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "@modelcontextprotocol/sdk@1.32.3")
	w.write("client.mjs", string(must(os.ReadFile("testdata/mcp-client.mjs"))))
	holds(t, run("node", "client.mjs", must(os.Executable())), `"write_file"`, `"run":1`, `"missed":true`)
	equal(t, w.file("node.txt"), "from node")
	must(w.Apply(w.ctx, "shop", wire.Request{Operation: wire.Revert, TargetEntryID: "run:1"}))
	equal(t, w.file("node.txt"), "absent")
}
