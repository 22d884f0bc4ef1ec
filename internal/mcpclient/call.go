package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// Outcome is what is known of a call.
type Outcome int

// The outcomes of a call.
const (
	// Unknown means that the server may or may not have acted.
	Unknown Outcome = iota
	Succeeded
	// Refused means that the server took no part in the call.
	Refused
	// Failed means that the server answered with an error, which may have come after its tool acted.
	Failed
	// NotSent means that the call never reached the server.
	NotSent
)

// Result is what came of a call, with secrets redacted.
type Result struct {
	Outcome Outcome
	// Output is the structured result if there is one, and otherwise the text.
	Output []byte
	// Note is what else the result says. It and Images are only for the model.
	Note   string
	Images [][]byte
	// Why says what is wrong, unless the call succeeded.
	Why string
	// Words is the error of a call that Failed, as the server put it.
	Words string
}

// ErrChanged reports a tool that is no longer what was deployed.
var ErrChanged = errors.New("it has changed or removed the tool since it was deployed. An operator who accepts that has to deploy the manifest again")

// Ready is a tool whose server is up, and still defines it as it was pinned.
type Ready struct {
	pool       *Pool
	connection *connection
	server     *manifest.ServerBinding
	tool       string
}

// Prepare opens a process's session with a server if it has none, and checks the definition of a
// tool, which is named as the server names it. It sends no call. The caller closes what it returns.
func (p *Pool) Prepare(ctx context.Context, server *manifest.ServerBinding, process, tool string) (*Ready, error) {
	c, listed, err := p.connect(ctx, server, process)
	if err != nil {
		return nil, errors.New(p.secrets.Redact(err.Error()))
	}
	if !slices.ContainsFunc(listed, func(d definition) bool { return d.name == tool && d.digest == server.Digests[tool] }) {
		p.release(c, false)
		return nil, ErrChanged
	}
	return &Ready{pool: p, connection: c, server: server, tool: tool}, nil
}

// Close lets go of the connection. A call that is under way keeps it.
func (r *Ready) Close() { r.pool.release(r.connection, false) }

// Call sends the call once, and waits while the server reports progress within its timeout.
func (r *Ready) Call(ctx context.Context, args json.RawMessage) Result {
	r.pool.mu.Lock()
	r.connection.users++
	r.pool.mu.Unlock()
	params := &mcp.CallToolParams{Name: r.tool, Arguments: args}
	limited, stop := r.connection.limitCall(ctx, r.server.Server, params)
	defer stop()
	limited, seen := withTrace(limited)
	_, err := r.connection.session.CallTool(limited, params)
	got := seen.snapshot()
	answered := got.result != nil || got.refusal != nil
	r.pool.release(r.connection, !answered && ctx.Err() == nil)

	var result Result
	if got.result != nil && got.refusal == nil {
		result = readResult(got.result)
		result.Note = string(r.pool.secrets.RedactJSON([]byte(result.Note)))
	} else {
		err = r.connection.explain(limited, got, errors.Join(err, errNoResult))
		result = Result{Outcome: outcomeOfFailure(got), Why: fmt.Sprintf("the server %s: %v", r.server.Name, err)}
		if got.refusal != nil {
			result.Words = got.refusal.Message
		}
	}
	result.Output, result.Why = r.pool.secrets.RedactJSON(result.Output), r.pool.secrets.Redact(result.Why)
	return result
}

var errNoResult = errors.New("it gave no result")

func outcomeOfFailure(got observed) Outcome {
	// These are raised before a tool runs. Any other error may have come after it acted.
	beforeRunning := []int64{jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound}
	sendElsewhere := []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	switch {
	case !got.left:
		return NotSent
	case got.status/100 == 4, slices.Contains(sendElsewhere, got.status):
		return Refused
	case got.refusal != nil && slices.Contains(beforeRunning, got.refusal.Code):
		return Refused
	case got.refusal != nil && got.refusal.Code == jsonrpc.CodeInvalidParams:
		// Servers also give this code for a result that fails the tool's own output schema.
		return Failed
	}
	return Unknown
}

func readResult(raw json.RawMessage) Result {
	var wire struct {
		Content    []content       `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
		ResultType string          `json:"resultType"`
	}
	err := json.Unmarshal(raw, &wire)
	if err != nil || string(raw) == "null" {
		return Result{Why: "the server's result cannot be read"}
	}
	if wire.ResultType != "" && wire.ResultType != "complete" {
		return Result{Why: fmt.Sprintf("the server did not finish the call, and answered %.40q", wire.ResultType)}
	}
	if !wire.IsError {
		return succeeded(wire.Content, wire.Structured)
	}
	blocks := make([]string, len(wire.Content))
	for i, block := range wire.Content {
		blocks[i] = block.String()
	}
	text := strings.Join(blocks, "\n")
	hasStructure := len(wire.Structured) > 0 && string(wire.Structured) != "null"
	if hasStructure && text == "" {
		text = string(wire.Structured)
	}
	why := "the tool failed: " + text
	if hasStructure && !repeats(text, wire.Structured) {
		why += "\n" + string(wire.Structured)
	}
	return Result{Outcome: Failed, Why: why, Words: text}
}
