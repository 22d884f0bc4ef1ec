// Package mcpserve owns the MCP server that offers a process's tools to another agent.
// It reaches the host only through the API's client.
package mcpserve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// runKey is the member of a result's _meta that holds the number of its run.
const runKey = "unstitch/run"

// postPatience bounds the queueing of a call, which its client cannot cancel.
const postPatience = time.Minute

// Options says whose tools to serve, and where.
type Options struct {
	Client *api.Client
	Name   string
	// Version is the one that the server reports.
	Version string
	// In and Out carry the protocol, a message to a line. Neither is closed.
	In  io.Reader
	Out io.Writer
	// Logger must not write to Out.
	Logger hclog.Logger
}

type server struct {
	Options
	mcp *mcp.Server

	mu      sync.Mutex
	offered map[string]service.Tool
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// Serve serves one client, until its input or the context ends.
func Serve(ctx context.Context, opts Options) error {
	s := &server{Options: opts}
	if s.Logger == nil {
		s.Logger = hclog.NewNullLogger()
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "unstitch", Title: "Unstitch: " + opts.Name, Version: cmp.Or(opts.Version, "unknown")}, &mcp.ServerOptions{
		Instructions: "These tools run in a sandbox, and each call is journaled. A person can take the last one back with: unstitch undo " + opts.Name,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
	})
	if err := s.refresh(ctx); err != nil {
		return err
	}
	s.mcp.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		serving := ctx
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			// A server that is told to end would wait for its calls, and so for their approval.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(serving, cancel)()
			if method == "tools/list" || method == "tools/call" {
				// With the host away the old list serves, and a call says what is wrong.
				if err := s.refresh(ctx); err != nil {
					s.Logger.Warn("cannot list the tools", "process", s.Name, "error", err)
				}
			}
			return next(ctx, method, req)
		}
	})
	err := s.mcp.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(opts.In), Writer: unclosed{opts.Out}})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// refresh follows the process's manifest. The SDK tells the client of any change.
func (s *server) refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tools, err := s.Client.Tools(ctx, s.Name)
	if err != nil {
		return err
	}
	now := map[string]service.Tool{}
	for _, tool := range tools {
		now[tool.Name] = tool
		if !reflect.DeepEqual(tool, s.offered[tool.Name]) {
			s.offer(tool)
		}
	}
	for name := range s.offered {
		if _, kept := now[name]; !kept {
			s.mcp.RemoveTools(name)
		}
	}
	s.offered = now
	return nil
}

func (s *server) offer(tool service.Tool) {
	// The SDK panics on a schema that MCP does not allow, and a plugin's author wrote this one.
	defer func() {
		if reason := recover(); reason != nil {
			s.mcp.RemoveTools(tool.Name)
			s.Logger.Warn("a tool cannot be served over MCP", "tool", tool.Name, "error", reason)
		}
	}()
	s.mcp.AddTool(&mcp.Tool{
		Name: tool.Name, Description: tool.Description, InputSchema: objectSchema(tool.InputSchema),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, DestructiveHint: new(!tool.ReadOnly), OpenWorldHint: new(tool.Outside)},
	}, s.call)
}

// objectSchema adds the type that MCP demands to a schema that leaves it unsaid.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(schema, &members) != nil || members == nil {
		return json.RawMessage(`{"type":"object"}`)
	}
	if members["type"] == nil {
		members["type"] = record.Quote("object")
		schema, _ = record.Encode(members)
	}
	return schema
}

// call gives every failure as the tool's, so that the calling model gets to read it.
func (s *server) call(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	run, err := s.run(ctx, req)
	if err != nil {
		text := err.Error()
		if f := fault.As(err); f != nil && f.Hint != "" {
			text = fmt.Sprintf("%s. %s", f.Message, f.Hint)
		}
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	return &mcp.CallToolResult{
		Meta: mcp.Meta{runKey: run.Number}, IsError: run.ErrorType != "",
		Content: []mcp.Content{&mcp.TextContent{Text: cmp.Or(run.Error, run.Response)}},
	}, nil
}

// run refuses a call that would wait on an operator: its client would give up, and the
// tool would then run with nobody expecting it.
func (s *server) run(ctx context.Context, req *mcp.CallToolRequest) (journal.Run, error) {
	status, err := s.Client.Status(ctx, s.Name)
	if err != nil {
		return journal.Run{}, err
	}
	if status.State == record.Suspended && status.Reason != "rewind" {
		return journal.Run{}, fault.New(fault.InvalidState, "%s is suspended, so the tool was not called", s.Name).
			WithHint("A person can lift that with: unstitch resume %s", s.Name)
	}
	args := req.Params.Arguments
	if string(args) == "null" {
		args = nil
	}
	// A call that is cancelled meanwhile can only be withdrawn by its id.
	posting, cancel := context.WithTimeout(context.WithoutCancel(ctx), postPatience)
	defer cancel()
	eventID, err := s.Client.PostCall(posting, s.Name, req.Params.Name, args)
	if err != nil {
		return journal.Run{}, err
	}
	return s.wait(ctx, req, eventID)
}
