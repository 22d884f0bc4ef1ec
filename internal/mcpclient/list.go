package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

const (
	maxTools = 4096
	maxPages = 1024
)

// definition is a tool as its server lists it.
type definition struct {
	name, description string
	inputSchema       json.RawMessage
	// These are the server's own hints.
	saidReadOnly, saidDestructive bool
	// digest covers what the model is shown, and the shape of the result.
	digest string
}

// connect returns a connection that has just listed its tools, so it is known to work. The
// caller releases it.
func (p *Pool) connect(ctx context.Context, server *manifest.ServerBinding, process string) (*connection, []definition, error) {
	for attempt := 1; ; attempt++ {
		c, err := p.acquire(ctx, server, process)
		if err != nil {
			return nil, nil, err
		}
		err = c.await(ctx)
		if err != nil {
			p.release(c, false)
			return nil, nil, err
		}
		tools, err := c.list(ctx, server.Timeout)
		if err == nil {
			return c, tools, nil
		}
		// The session may have expired, or the server hung, since the last call.
		p.release(c, ctx.Err() == nil)
		if attempt == 2 || ctx.Err() != nil {
			return nil, nil, err
		}
	}
}

func (c *connection) list(ctx context.Context, limit time.Duration) ([]definition, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, noAnswer(limit))
	defer cancel()
	var tools []definition
	names := map[string]bool{}
	cursor := ""
	for range maxPages {
		ctx, seen := withTrace(ctx)
		page, err := c.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, c.explain(ctx, seen.snapshot(), err)
		}
		for _, tool := range page.Tools {
			if tool == nil || names[tool.Name] {
				return nil, errors.New("its list of tools has an empty entry, or a name twice")
			}
			names[tool.Name] = true
			tools = append(tools, define(tool))
		}
		if len(tools) > maxTools {
			return nil, fmt.Errorf("it has more tools than the limit of %d", maxTools)
		}
		cursor = page.NextCursor
		if cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("its list of tools has more pages than the limit of %d", maxPages)
}

// withoutListCache keeps the SDK from answering with an earlier list for as long as its ttlMs
// allows. A tool that changed meanwhile would be called unchecked.
func withoutListCache(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

func define(tool *mcp.Tool) definition {
	// These values came from JSON, so they encode, and with their keys in order.
	schema, _ := json.Marshal(tool.InputSchema)
	pinned, _ := json.Marshal([]any{tool.Description, tool.InputSchema, tool.OutputSchema})
	if tool.InputSchema == nil {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	d := definition{name: tool.Name, description: tool.Description, inputSchema: schema, digest: tree.Hash(pinned)}
	if hints := tool.Annotations; hints != nil {
		d.saidReadOnly = hints.ReadOnlyHint
		d.saidDestructive = !hints.ReadOnlyHint && hints.DestructiveHint != nil && *hints.DestructiveHint
	}
	return d
}
