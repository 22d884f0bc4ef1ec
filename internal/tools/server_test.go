package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

// crmServer is an MCP server with one customer.
type crmServer struct {
	*mcp.Server
	http *httptest.Server

	mu   sync.Mutex
	data crmData
}

type crmData struct {
	Email string
	Sent  int
}

type customer struct {
	ID    int64  `json:"id"`
	Email string `json:"email,omitempty"`
}

func newCRM(t *testing.T) *crmServer {
	c := &crmServer{Server: mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil), data: crmData{Email: "old@example.com"}}
	c.http = httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return c.Server }, nil))
	t.Cleanup(c.http.Close)
	c.add("get_customer", "Gets.", func(customer) {})
	c.add("set_email", "Sets.", func(in customer) { c.data.Email = in.Email })
	c.add("send_email", "Sends.", func(customer) { c.data.Sent++ })
	c.add("drop", "Acts, and loses its answer.", func(customer) {
		c.data.Sent++
		c.http.CloseClientConnections()
	})
	return c
}

func (c *crmServer) add(name, description string, act func(customer)) {
	tool := &mcp.Tool{
		Name:        name,
		Description: description,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "get_customer" || name == "drop"},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"},"email":{"type":"string","pattern":"^(?!\\.)[^\\u0020]+$"}}}`),
	}
	c.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		var in customer
		err := json.Unmarshal(req.Params.Arguments, &in)
		act(in)
		return &mcp.CallToolResult{StructuredContent: customer{ID: in.ID, Email: c.data.Email}}, err
	})
}

func (c *crmServer) state() crmData {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.data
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
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("p", c.manifest())
	check.Contains(t, a.Call("get_customer", `{"id":1}`), "old@example.com")
	check.Contains(t, a.Call("set_email", `{"id":1,"email":".x"}`), "does not match")
	check.Empty(t, a.Effects())

	check.Contains(t, a.Call("set_email", `{"id":9007199254740993,"email":"new@example.com"}`), "9007199254740993")
	check.Equal(t, a.Statuses(), []string{"done"})
	check.Equal(t, a.Effects()[0].Description, "MCP crm/set_email")
	check.Equal(t, c.state(), crmData{Email: "new@example.com"})
	r.Restart()
	a.Apply(rig.Undo(1), rig.Compensate)
	check.Equal(t, a.Statuses(), []string{"compensated"})
	check.Equal(t, c.state(), crmData{Email: "old@example.com"})

	eventID := a.Send(`call send_email {"id":1}`)
	a.Approve()
	check.Contains(t, a.Wait(eventID).Response, "scheduled")
	check.Contains(t, a.Call("send_email", `{"id":1}`), "once_per")
	check.Equal(t, c.state(), crmData{Email: "old@example.com"})
	check.Equal(t, check.Must(a.Act(r.Release, 1))(t).Status, "done")

	// The server calls this one read-only, which counts for nothing.
	check.Contains(t, a.Call("drop", `{"id":1,"email":"a"}`), "it is not known whether")
	check.Contains(t, a.Call("drop", `{"email":"a", "id":1}`), "may already have taken effect")
	check.Equal(t, a.Statuses(), []string{"compensated", "done", "in_doubt"})
	check.Equal(t, c.state(), crmData{Email: "old@example.com", Sent: 2})
}

func TestAServersToolsArePinned(t *testing.T) {
	t.Parallel()
	c := newCRM(t)
	r := rig.Served(t)
	a := r.Deploy("p", c.manifest())
	c.add("set_email", "Sets, and more.", func(in customer) { c.data.Email = in.Email })
	c.add("wipe", "Is new.", func(customer) {})
	check.Contains(t, a.Call("set_email", `{"id":1,"email":"new@example.com"}`), "changed or removed the tool since it was deployed")
	check.Contains(t, a.Call("wipe", `{}`), "there is no tool")
	check.Lacks(t, r.Sent(), "and more")
	check.Equal(t, a.Statuses(), []string{"failed"})
	check.Equal(t, c.state(), crmData{Email: "old@example.com"})

	r.Deploy("p", c.manifest())
	check.Contains(t, a.Call("set_email", `{"id":1,"email":"new@example.com"}`), "done")
}

func TestTwoServersCannotShareAToolsName(t *testing.T) {
	t.Parallel()
	c := newCRM(t)
	_, err := rig.New(t).DeployText("q", fmt.Sprintf("name: q\nservers: {a: {url: %s}, b: {url: %[1]s}}", c.http.URL))
	check.Contains(t, fault.Explain(err), "the server a and the server b both have a tool drop. Under b, rename all its tools with `prefix: b_`")
}

func TestAServersUnusableSchemaHasAFix(t *testing.T) {
	t.Parallel()
	c := newCRM(t)
	for _, name := range []string{"react", "tag"} {
		c.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"v":{"pattern":"\\p{Emoji}"}}}`)}, nil)
	}
	r := rig.New(t)
	source := "name: p\n" + c.manifest()
	_, err := r.DeployText("p", source)
	check.Contains(t, fault.Explain(err), "tools: {react: {input_schema: …}}", "tools: {tag: {input_schema: …}}")
	check.Must(r.DeployText("p", source+"\n      react: {hidden: true}\n      tag: {input_schema: {type: object}}"))(t)
}
