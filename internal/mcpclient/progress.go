package mcpclient

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/watchdog"
)

const progressMethod = "notifications/progress"

// limitCall asks the server to report a call's progress. It returns a context that ends when the
// server has been silent about the call for its timeout, or at the ceiling.
func (c *connection) limitCall(ctx context.Context, server manifest.Server, params *mcp.CallToolParams) (_ context.Context, stop func()) {
	ceiling := server.LongestCall()
	ctx, cancel := context.WithTimeoutCause(ctx, ceiling, fmt.Errorf("it reported progress, but did not finish within %s", ceiling))
	ctx, silence := watchdog.Start(ctx, server.Timeout, noAnswer(server.Timeout))
	token := rand.Text()
	params.Meta = mcp.Meta{"progressToken": token}
	c.calls.Store(token, silence)
	return ctx, func() {
		c.calls.Delete(token)
		silence.Stop()
		cancel()
	}
}

func (c *connection) noteProgress(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
	if req.Params == nil {
		return
	}
	token, _ := req.Params.ProgressToken.(string)
	call, _ := c.calls.Load(token)
	if silence, underWay := call.(*watchdog.Timer); underWay {
		silence.Reset()
	}
}
