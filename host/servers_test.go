package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// crmServer is an MCP server with one customer.
type crmServer struct {
	*mcp.Server
	http *httptest.Server

	mu    sync.Mutex
	email string
	sent  int
}

type customer struct {
	ID    int64  `json:"id"`
	Email string `json:"email,omitempty"`
}

func newCRM(t *testing.T) *crmServer {
	c := &crmServer{Server: mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil), email: "old@example.com"}
	c.http = httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return c.Server }, nil))
	t.Cleanup(c.http.Close)
	c.add("get_customer", "Gets.", func(customer) {})
	c.add("set_email", "Sets.", func(in customer) { c.email = in.Email })
	c.add("send_email", "Sends.", func(customer) { c.sent++ })
	c.add("drop", "Acts, and loses its answer.", func(customer) {
		c.sent++
		c.http.CloseClientConnections()
	})
	return c
}

func (c *crmServer) add(name, description string, act func(customer)) {
	tool := &mcp.Tool{
		Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "get_customer" || name == "drop"},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"email":{"type":"string","pattern":"^(?!\\.)[^\\u0020]+$"}}}`),
	}
	c.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		var in customer
		err := json.Unmarshal(req.Params.Arguments, &in)
		act(in)
		return &mcp.CallToolResult{StructuredContent: customer{in.ID, c.email}}, err
	})
}

func (c *crmServer) state() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprint(c.email, " ", c.sent)
}

func (c *crmServer) manifest() string {
	return `servers:
  crm:
    url: ` + c.http.URL + `
    read_only: [get_customer]
    tools:
      set_email:
        before: {tool: get_customer, args: {id: "{{args.id}}"}}
        compensate: {tool: set_email, args: {id: "{{result.id}}", email: "{{before.email}}"}}
      send_email: {hold: 1h, approval: true, once_per: "{{args.id}}"}`
}

func TestAServersCallsAreEffects(t *testing.T) {
	t.Parallel()
	c := newCRM(t)
	w := newWorld(t)
	a := w.deploy("p", c.manifest())
	w.contains(a.call("get_customer", `{"id":1}`), "old@example.com")
	w.contains(a.call("set_email", `{"id":1,"email":".x"}`), "does not match")
	w.equal(len(a.effects()), 0)

	w.contains(a.call("set_email", `{"id":9007199254740993,"email":"new@example.com"}`), "9007199254740993")
	w.equal([]any{a.statuses(), a.effects()[0].Description, c.state()}, "[[done] MCP crm/set_email new@example.com 0]")
	w.restart()
	a.apply(host.Undo(1), compensate)
	w.equal([]any{a.statuses(), c.state()}, "[[compensated] old@example.com 0]")

	id := a.send(`call send_email {"id":1}`)
	a.approve()
	w.contains(a.wait(id).Response, "scheduled")
	w.contains(a.call("send_email", `{"id":1}`), "once_per")
	w.equal(c.state(), "old@example.com 0")
	w.equal(must(a.act(w.Release, 1))(w)[0].Status, "done")

	// The server calls this one read-only, which counts for nothing.
	w.contains(a.call("drop", `{"id":1,"email":"a"}`), "it is not known whether")
	w.contains(a.call("drop", `{"email":"a", "id":1}`), "may already have taken effect")
	w.equal([]any{a.statuses(), c.state()}, "[[compensated done in_doubt] old@example.com 2]")
}

func TestAServersToolsArePinned(t *testing.T) {
	long(t)
	t.Parallel()
	c := newCRM(t)
	w := newWorld(t)
	a := w.deploy("p", c.manifest())
	c.add("set_email", "Sets, and more.", func(in customer) { c.email = in.Email })
	c.add("wipe", "Is new.", func(customer) {})
	w.contains(a.call("set_email", `{"id":1,"email":"new@example.com"}`), "changed or removed the tool since it was deployed")
	w.contains(a.call("wipe", `{}`), "there is no tool")
	w.lacks(fmt.Sprint(w.prompt().Tools), "and more")
	w.equal([]any{a.statuses(), c.state()}, "[[failed] old@example.com 0]")

	again := must(w.Deploy(w.ctx, filepath.Join(w.dir, "p.agent"), host.StartOptions{}))(w)
	w.contains(strings.Join(again.Warnings, "\n"), "added, changed or removed: set_email, wipe")
	w.contains(strings.Join(again.Warnings, "\n"), "read_only: [drop]")
	w.contains(a.call("set_email", `{"id":1,"email":"new@example.com"}`), "done")

	twice := "name: q\nservers: {a: {url: URL}, b: {url: URL}}"
	_, err := w.Validate(w.ctx, w.write("q.agent", strings.ReplaceAll(twice, "URL", c.http.URL)))
	w.contains(fault.Explain(err), "the server a and the server b both have a tool drop. Under b, rename all its tools with `prefix: b_`")
}

func TestAServersUnusableSchemaHasACure(t *testing.T) {
	long(t)
	t.Parallel()
	c := newCRM(t)
	for _, name := range []string{"react", "tag"} {
		c.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"v":{"pattern":"\\p{Emoji}"}}}`)}, nil)
	}
	w := newWorld(t)
	source := "name: p\n" + c.manifest()
	_, err := w.Validate(w.ctx, w.write("p.agent", source))
	w.contains(fault.Explain(err), "tools: {react: {input_schema: …}}")
	w.contains(fault.Explain(err), "tools: {tag: {input_schema: …}}")
	must(w.Validate(w.ctx, w.write("p.agent", source+"\n      react: {hidden: true}\n      tag: {input_schema: {type: object}}")))(w)
}

func TestOnlyAManifestOnDiskMayRunCommands(t *testing.T) {
	long(t)
	t.Parallel()
	c := newCRM(t)
	w, allowing := newWorld(t), newWorld(t, func(o *host.Options) { o.AllowCommands = true })
	stdio := "name: p\nservers: {local: {command: ./absent}}"
	_, err := w.DeployText(w.ctx, stdio, w.dir, host.StartOptions{})
	w.fails("FORBIDDEN")(nil, err)
	w.contains(fault.Explain(err), "--allow-commands")
	w.fails("FORBIDDEN")(w.DeployText(w.ctx, "name: p\nworkspace: ./work\nshell: {}", w.dir, host.StartOptions{}))
	_, err = allowing.DeployText(w.ctx, stdio, w.dir, host.StartOptions{})
	w.contains(fmt.Sprint(err), "it cannot be started")
	_, err = w.Deploy(w.ctx, w.write("p.agent", stdio), host.StartOptions{})
	w.contains(fmt.Sprint(err), "it cannot be started")
	must(w.DeployText(w.ctx, "name: p\n"+c.manifest(), w.dir, host.StartOptions{}))(w)
}
