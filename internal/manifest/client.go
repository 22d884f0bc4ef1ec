package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const maxFunctions = 256

// The hidden tools that go with a client's function are named by these endings.
const (
	BeforeEnding  = ".before"
	ReverseEnding = ".reverse"
)

// Client is a program that takes its own turns with its own model, and reports them. Its tools
// are functions, which run in that program.
type Client struct {
	Functions map[string]Function `json:"functions,omitempty"`
}

// Function is a client's tool, with the rules for it.
type Function struct {
	Tool
	ReadOnly bool `json:"read_only,omitempty"`
	// Timeout is how long the host waits for it, where it is the host that has asked.
	Timeout time.Duration `json:"timeout"`
}

// ParseClient reads what a client says of itself, as JSON.
func ParseClient(name string, source []byte) (*Manifest, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	root, err := strictyaml.Parse(source, "the registration")
	if err != nil {
		return nil, err
	}
	f := root.Fields("tools", "notify")
	m := &Manifest{Name: name, Client: &Client{Functions: map[string]Function{}}, Journal: Journal{Level: "full", RecoverOnStart: true}}
	m.Context.ConversationHistory = true
	tools := f.Get("tools").Entries()
	if len(tools) > maxFunctions {
		f.Get("tools").Fail("lists %d, and the limit is %d", len(tools), maxFunctions).Hint("Split them between agents.")
	}
	for _, e := range tools {
		checkToolName(e.Value, e.Key)
		m.Client.add(e.Key, e.Value)
	}
	for _, item := range f.Get("notify").List() {
		m.Notify = append(m.Notify, readNotify(item))
	}
	return m, root.Err()
}

func (c *Client) add(name string, n node) {
	const defaultTimeout = time.Minute
	f := n.Fields("description", "read_only", "reverse", "before", "hold", "approval", "once_per", "max_per_day", "max_total_per_day", "alarm", "timeout")
	own := Function{ReadOnly: f.Get("read_only").Bool(false), Timeout: f.Get("timeout").Duration(defaultTimeout), Tool: readGuards(f)}
	own.Description = f.Get("description").Text()
	hidden := Function{Timeout: own.Timeout, Tool: Tool{Hidden: new(true)}}
	args := `"args":"{{args}}","result":"{{result}}"`
	if f.Get("before").Bool(false) {
		own.Before = &OtherCall{Tool: name + BeforeEnding, Args: json.RawMessage(`{"args":"{{args}}"}`)}
		c.Functions[own.Before.Tool] = Function{Timeout: own.Timeout, Tool: hidden.Tool, ReadOnly: true}
		args += `,"before":"{{before}}"`
	}
	if f.Get("reverse").Bool(false) {
		own.Compensate = &OtherCall{Tool: name + ReverseEnding, Args: json.RawMessage("{" + args + "}")}
		c.Functions[own.Compensate.Tool] = hidden
	}
	if own.ReadOnly && (own.Compensate != nil || own.Before != nil || own.Hold > 0) {
		n.Fail("is read_only, and has a reverse, a before or a hold").Hint("Those are for a tool that changes the world.")
	}
	c.Functions[name] = own
}

func (c *Client) find(name string) (Binding, bool) {
	f, ok := c.Functions[name]
	if !ok {
		return Binding{}, false
	}
	tool := record.Tool{Name: name, Description: f.Description, InputSchema: json.RawMessage(`{"type":"object"}`), Hidden: f.Hidden != nil}
	// The plugin has no grants, and a name that no real one can have.
	return Binding{Plugin: Plugin{Name: "client:", Limits: Limits{Timeout: f.Timeout}}, Tool: tool, Rules: f.Tool, Function: &f}, true
}

func (c *Client) tools() (tools []record.Tool) {
	for _, name := range slices.Sorted(maps.Keys(c.Functions)) {
		binding, _ := c.find(name)
		tools = append(tools, binding.Tool)
	}
	return tools
}
