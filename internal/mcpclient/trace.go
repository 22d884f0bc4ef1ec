package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// observed is what a transport saw of one request. The SDK's errors do not say whether a
// request left, and its results hold numbers as floats, which would round a long id.
type observed struct {
	// left reports that the request may have reached the server.
	left bool
	// status is the HTTP status of the answer to the request, if there was one.
	status int
	// location is where a redirect pointed.
	location string
	result   json.RawMessage
	refusal  *jsonrpc.Error
	// broken is why the transport gave up on the request.
	broken error
}

// trace travels in a request's context, for the transport to fill in.
type trace struct {
	mu   sync.Mutex
	seen observed
}

type traceKey struct{}

func withTrace(ctx context.Context) (context.Context, *trace) {
	t := &trace{}
	return context.WithValue(ctx, traceKey{}, t), t
}

// traceOf returns a trace that nobody reads if the context has none.
func traceOf(ctx context.Context) *trace {
	if t, ok := ctx.Value(traceKey{}).(*trace); ok {
		return t
	}
	return &trace{}
}

func (t *trace) note(change func(*observed)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.seen)
}

func (t *trace) noteResponse(response *jsonrpc.Response) {
	t.note(func(seen *observed) {
		seen.result = response.Result
		seen.refusal, _ = errors.AsType[*jsonrpc.Error](response.Error)
	})
}

func (t *trace) snapshot() observed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}
