package manifest

import (
	"encoding/json"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// DefaultApprovalTimeout is how long a call waits for a person, unless the manifest says.
const DefaultApprovalTimeout = 24 * time.Hour

// CallRoots are what the templates of a call can refer to.
var CallRoots = []string{"args", "metadata", "payload", "thread"}

// toolNamePattern is what every model provider accepts.
var toolNamePattern = lazy.Regexp(`^[a-zA-Z0-9_-]{1,64}$`)

// readTool checks what the file alone can show. Whether the module has the tool
// is known only once it is loaded.
func (p *Plugin) readTool(name string, n node) Tool {
	checkToolName(n, name)
	f := n.Fields("description", "input_schema", "export", "hidden", "args", "request", "success",
		"approval", "once_per", "max_per_day", "max_total_per_day", "compensate", "before", "require", "hold", "alarm")
	t := readGuards(f)
	t.Description = f.Get("description").Text()
	t.InputSchema = readObject(f.Get("input_schema"))
	t.Export = f.Get("export").Text()
	t.Args = f.Get("args").Texts()
	t.Request = readRequest(f.Get("request"))
	t.Success = readPaths(f.Get("success"), node.JSON)
	t.Compensate = readOtherCall(f.Get("compensate"), "refund", reverseRoots(f.Get("before")), "partial")
	t.Before = readOtherCall(f.Get("before"), "get_customer", CallRoots)
	t.Require = readRequire(f.Get("require"), f.Get("before").IsSet())
	if hidden := f.Get("hidden"); hidden.IsSet() {
		t.Hidden = new(hidden.Bool(false))
	}
	switch {
	case t.Request != nil && p.Wasm != builtinHTTP:
		f.Get("request").Fail("applies only to %s", builtinHTTP).Hint("Move the tool to a plugin with `wasm: %s`.", builtinHTTP)
	case len(t.Args) > 0 && !p.Command:
		f.Get("args").Fail("applies only to a WASI command").Hint("Describe a tool's arguments in input_schema.")
	case t.Export != "" && (p.Command || t.Request != nil):
		f.Get("export").Fail("does not apply to a WASI command or a declared request").Hint("Remove it.")
	case t.Before != nil && t.Before.Tool == name:
		f.Get("before").Fail("names the tool itself").Hint("Name a read-only tool that gives the old value.")
	case t.OncePer != "" && !strings.Contains(t.OncePer, "{{"):
		f.Get("once_per").Warn(`refers to no argument, so the tool can run only once ever: write it as in "{{args.order}}"`)
	}
	return t
}

// readGuards reads the keys that every kind of tool can have.
func readGuards(f strictyaml.Fields) Tool {
	return Tool{
		Approval:       readApproval(f.Get("approval")),
		OncePer:        readTemplate(f.Get("once_per")),
		MaxPerDay:      f.Get("max_per_day").Int(0, 1, maxCount),
		MaxTotalPerDay: readPaths(f.Get("max_total_per_day"), readTotal),
		Alarm:          readAlarm(f.Get("alarm")),
		Hold:           f.Get("hold").Duration(0),
	}
}

func checkToolName(n node, name string) {
	if !toolNamePattern().MatchString(name) {
		n.Fail("names the tool %s, which models cannot call", strictyaml.Quote(name)).
			Hint(`Use up to 64 letters, digits, "_" and "-".`)
	}
}

func readObject(n node) json.RawMessage {
	if !n.IsSet() {
		return nil
	}
	n.Entries() // Fails for anything but a mapping.
	return n.JSON()
}

func readRequest(n node) *Request {
	if !n.IsSet() {
		return nil
	}
	f := n.Fields("method", "url", "headers", "json", "form")
	r := &Request{
		Method:  "GET",
		URL:     readRequestURL(f.Need("url", "https://api.example.com/v1/items")),
		Headers: readMap(f.Get("headers"), readTemplate),
		Form:    readMap(f.Get("form"), readTemplate),
	}
	checkHeaders(f.Get("headers"))

	if body := f.Get("json"); body.IsSet() {
		checkTemplates(body, CallRoots...)
		r.JSON = body.JSON()
	}
	hasBody := r.JSON != nil || r.Form != nil
	if hasBody {
		r.Method = "POST"
	}
	if method := f.Get("method"); method.IsSet() {
		r.Method = checkMethod(method, method.Text())
	}
	switch {
	case r.JSON != nil && r.Form != nil:
		n.Fail("has both json and form").Hint("Keep one of them.")
	case hasBody && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		n.Fail("has a body, which %s cannot carry", r.Method).Hint("Use POST, or put the values in the URL's query.")
	}
	return r
}

// readRequestURL reads a template in which ${VAR} stands as it does in the grant.
func readRequestURL(n node) string {
	tmpl := n.Text()
	checkTemplate(n, tmpl, CallRoots)
	// Only the part before the first reference is known yet, and it must hold the host.
	fixed, _, _ := strings.Cut(tmpl, "{{")
	parseURL(n, StandIn(fixed))
	return tmpl
}

func readApproval(n node) *Approval {
	if !n.IsMapping() {
		if n.Bool(false) {
			return &Approval{Timeout: DefaultApprovalTimeout}
		}
		return nil
	}
	f := n.Fields("above", "timeout")
	return &Approval{
		Above:   readPaths(f.Get("above"), node.Number),
		Timeout: f.Get("timeout").Duration(DefaultApprovalTimeout),
	}
}

func readOtherCall(n node, example string, roots []string, moreKeys ...string) *OtherCall {
	if !n.IsSet() {
		return nil
	}
	f := n.Fields(append([]string{"tool", "args"}, moreKeys...)...)
	tool := f.Need("tool", example)
	checkToolName(tool, tool.Text())
	checkTemplates(f.Get("args"), roots...)
	return &OtherCall{Tool: tool.Text(), Args: readObject(f.Get("args")), Partial: f.Get("partial").Bool(false)}
}

func reverseRoots(before node) []string {
	roots := append(slices.Clone(CallRoots), "result")
	if before.IsSet() {
		return append(roots, "before")
	}
	return roots
}

func readTotal(n node) json.Number {
	total := n.Number()
	if _, ok := Amount(json.RawMessage(total)); !ok {
		n.Fail("must be a number that is not negative").Hint("Write the most that the calls of one day may add up to.")
	}
	return total
}

// amountPattern keeps out the numbers that exact arithmetic would take long over.
var amountPattern = lazy.Regexp(`^\d{1,40}(\.\d{1,40})?([eE][+-]?\d{1,2})?$`)

// Amount returns a JSON value as an exact number, if it is one and is not negative.
func Amount(value json.RawMessage) (*big.Rat, bool) {
	if !amountPattern().Match(value) {
		return nil, false
	}
	return new(big.Rat).SetString(string(value))
}

// readTemplate reads text that may refer to the call's arguments, and to its run's event.
func readTemplate(n node) string {
	checkTemplates(n, CallRoots...)
	return n.Text()
}

// checkTemplates checks every string at or under n.
func checkTemplates(n node, roots ...string) {
	for _, leaf := range n.Scalars() {
		checkTemplate(leaf, readUnexpanded(leaf, leaf.Text()), roots)
	}
}

func checkTemplate(n node, tmpl string, roots []string) {
	if err := fault.As(template.Check(tmpl, roots...)); err != nil {
		n.Fail("is not a valid template: %s", err.Message).Hint("%s", err.Hint)
	}
}

func readAlarm(n node) *Alarm {
	const mostCalls, longest = 100_000, 31 * 24 * time.Hour
	if !n.IsWritten() {
		return nil
	}
	f := n.Fields("calls", "per")
	alarm := &Alarm{Calls: f.Need("calls", "20").Int(0, 1, mostCalls), Per: f.Need("per", "10m").Duration(0)}
	if f.Get("per").IsSet() && (alarm.Per < time.Second || alarm.Per > longest) {
		f.Get("per").Fail("must be from one second to 31 days").Hint("Write a duration such as 10m.")
	}
	return alarm
}
