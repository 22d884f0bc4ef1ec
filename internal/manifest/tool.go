package manifest

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

const defaultApprovalTimeout = 24 * time.Hour

// toolNamePattern is what every model provider accepts.
var toolNamePattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// readTool checks what the file alone can show. Whether the module has the tool
// is known only once it is loaded.
func (p *Plugin) readTool(name string, n node) Tool {
	checkToolName(n, name)
	f := n.Fields("description", "input_schema", "export", "hidden", "args", "request", "success",
		"approval", "once_per", "max_per_day", "compensate")
	t := Tool{
		Description: f.Get("description").Text(),
		InputSchema: readObject(f.Get("input_schema")),
		Export:      f.Get("export").Text(),
		Args:        f.Get("args").Texts(),
		Request:     readRequest(f.Get("request")),
		Success:     readPaths(f.Get("success"), node.JSON),
		Approval:    readApproval(f.Get("approval")),
		OncePer:     readTemplate(f.Get("once_per")),
		MaxPerDay:   f.Get("max_per_day").Int(0, 1, maxCount),
		Compensate:  readCompensate(f.Get("compensate")),
	}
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
	case t.OncePer != "" && !strings.Contains(t.OncePer, "{{"):
		f.Get("once_per").Warn(`refers to no argument, so the tool can run only once ever: write it as in "{{args.order}}"`)
	}
	return t
}

func checkToolName(n node, name string) {
	if !toolNamePattern.MatchString(name) {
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
		URL:     readTemplate(f.Need("url", "https://api.example.com/v1/items")),
		Headers: readMap(f.Get("headers"), readTemplate),
		Form:    readMap(f.Get("form"), readTemplate),
	}
	checkHeaders(f.Get("headers"))
	// Only the part before the first reference is known yet, and it must hold the host.
	fixed, _, _ := strings.Cut(r.URL, "{{")
	parseURL(f.Get("url"), fixed)

	if body := f.Get("json"); body.IsSet() {
		checkTemplates(body, "args")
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

func readApproval(n node) *Approval {
	if !n.IsMapping() {
		if n.Bool(false) {
			return &Approval{Timeout: defaultApprovalTimeout}
		}
		return nil
	}
	f := n.Fields("above", "timeout")
	return &Approval{
		Above:   readPaths(f.Get("above"), node.Number),
		Timeout: f.Get("timeout").Duration(defaultApprovalTimeout),
	}
}

func readCompensate(n node) *Compensate {
	if !n.IsSet() {
		return nil
	}
	f := n.Fields("tool", "args")
	tool := f.Need("tool", "refund")
	checkToolName(tool, tool.Text())
	checkTemplates(f.Get("args"), "args", "result")
	return &Compensate{Tool: tool.Text(), Args: readObject(f.Get("args"))}
}

// readTemplate reads text that may refer to the call's arguments.
func readTemplate(n node) string {
	checkTemplates(n, "args")
	return n.Text()
}

// checkTemplates checks every string at or under n.
func checkTemplates(n node, roots ...string) {
	for _, leaf := range n.Scalars() {
		if err := fault.As(template.Check(readUnexpanded(leaf, leaf.Text()), roots...)); err != nil {
			leaf.Fail("is not a valid template: %s", err.Message).Hint("%s", err.Hint)
		}
	}
}
